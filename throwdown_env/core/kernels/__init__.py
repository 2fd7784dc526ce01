"""This part compiles with Numba, and has the kernels that all games share.

Three rules are not checked:

- A kernel that is a closure may enclose only other kernels, since it is named after them.
- `scratch` holds anything at first, though it holds zeros when the JIT is off. Write it before you read it.
- `pack` takes no bools.
"""
