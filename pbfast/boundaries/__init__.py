"""pb-lite. Start at `pipeline.find_boundaries`, which calls the steps in this order:

levels/ and scaling/ prepare the picture; bank/ is step 1, maps/ step 2, gradients.py step 3 and
combine/ step 4. The other files are the arguments, the weights and the results.
"""
