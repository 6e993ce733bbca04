"""Where a network looks: Grad-CAM and background bias."""
