# The Python that .ci/run checks and tests with. It is made anew whenever this file changes.
channels: [conda-forge]
dependencies:
  - python=3.11
  - mypy=2.3
  - pytest=9.1
  - ruff=0.16
  # Clients of the SQS door. Celery's worker polls through pycurl.
  - boto3=1.43
  - celery=5.6
  - pycurl=7.47
  # The package in sdk/python: what it needs, what generates its protos, and what builds it.
  - aiohttp=3.14
  - protobuf=6.33
  - libprotobuf=6.33
  - types-protobuf=6.32
  - opentelemetry-sdk=1.44
  - flit-core=4.0
