"""A Celery app whose one task sends its argument to the queue `results`."""

import os
from urllib.parse import urlsplit

from celery import Celery

from cluster import connect


def make_app(endpoint: str) -> Celery:
    login = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    app = Celery(broker=f"sqs://{login}@{urlsplit(endpoint).netloc}")
    app.conf.broker_transport_options = {"is_secure": False, "visibility_timeout": 5, "wait_time_seconds": 1}
    app.conf.task_acks_late = True

    def report(text: str) -> None:
        sqs = connect(endpoint)
        url = sqs.get_queue_url(QueueName="results")["QueueUrl"]
        sqs.send_message_batch(QueueUrl=url, Entries=[{"Id": "0", "MessageBody": text}])

    app.task(name="report", shared=False)(report)
    return app


if __name__ == "__main__":
    make_app(os.environ["ENDPOINT"]).worker_main(["worker", "--pool=solo", "--loglevel=INFO"])
