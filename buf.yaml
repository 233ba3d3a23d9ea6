version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  except:
    # A Put call answers with what the matching Get would.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use: [FILE]
