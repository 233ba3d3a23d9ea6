"""The API's messages, generated from its protos, for `Client.call`."""
