"""The matrix, the benchmarks and the generated pages. They are not part of the package."""
