"""Training the learned step 4. `fit` imports torch only when it is called."""
