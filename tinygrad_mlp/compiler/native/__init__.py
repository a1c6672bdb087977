"""The Numba back end. Only `backend.py` and `support.py` can be imported without loading Numba."""
