import os

# NumPy reads these once, as it is imported. The matrices here are small: on a busy machine, threads that wait for
# each other make a product of two of them sixty times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
