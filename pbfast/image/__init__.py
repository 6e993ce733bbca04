"""What users give: arrays and files of any type and range, made into 8-bit RGB pictures."""
