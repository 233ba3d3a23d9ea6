"""Schedules an order's timeout and waits until it is due, on Morrow's JSON API.

    python3 examples/python/orders.py [HOST:PORT...]
"""

import base64
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid

ADDRESSES = sys.argv[1:] or ["localhost:7420"]
HEADERS = {"Content-Type": "application/json"}
if "MORROW_TOKEN" in os.environ:
    HEADERS["Authorization"] = "Bearer " + os.environ["MORROW_TOKEN"]


def call(method, **request):
    """Tries the nodes in turn, since any of them takes any call."""
    body = json.dumps(request).encode()
    for attempt in range(20):
        url = f"http://{ADDRESSES[attempt % len(ADDRESSES)]}/morrow.v1.QueueService/{method}"
        try:
            with urllib.request.urlopen(urllib.request.Request(url, body, HEADERS), timeout=15) as response:
                return json.load(response)
        except urllib.error.HTTPError as refusal:
            failure = refusal.read().decode()
            if refusal.code not in (429, 503):
                break
        except (OSError, http.client.HTTPException) as error:
            failure = error
        time.sleep(0.25)
    sys.exit(f"{method} failed: {failure}")


payload = base64.b64encode(b'{"order":17}').decode()
# With a requestId, a repeat of the call cannot schedule a second message.
call("Schedule", topic="example-orders", requestId=str(uuid.uuid4()),
     messages=[{"key": "order-17", "payload": payload, "delay": "1s"}])
print("scheduled order-17")

messages = []
while not messages:
    messages = call("Poll", topic="example-orders", wait="10s")["messages"]
for message in messages:
    print("due:", base64.b64decode(message["payload"]).decode())
call("Ack", topic="example-orders", receipts=[message["receipt"] for message in messages])
