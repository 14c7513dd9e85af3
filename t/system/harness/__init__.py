"""What black-box tests, soaks and benchmarks need in order to run tamp's programs against real servers.

Nothing here depends on pytest: a script adds t/system to its path and uses the classes as context managers.
"""
