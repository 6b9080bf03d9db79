import os

os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles every kernel twice

pytest_plugins = ["thinning"]
