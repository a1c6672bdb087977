"""A small NumPy autograd framework for people who write backpropagation by hand."""
