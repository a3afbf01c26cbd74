"""The sparse variational Gaussian process model of Gong, Belledonne & Yildirim."""
