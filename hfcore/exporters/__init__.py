"""Export clean frames in formats that training code reads. Each format has a module."""
