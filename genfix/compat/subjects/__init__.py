"""Each file here is imported as `genfix.faults.NAME`, and has the classes that 0.2.0 kept under that subject."""
