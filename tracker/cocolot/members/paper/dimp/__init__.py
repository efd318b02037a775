"""The steps of SuperDiMP. Points and sizes are float32 pairs, y before x, and a pixel's centre is a whole number."""
