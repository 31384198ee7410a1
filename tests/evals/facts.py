"""What the tests of evals share."""

from query_runtime.ask.model.language_model import Completion

V1, NEXT_DAY, V2 = (
    f"orders-{day}-shanghai-{v}" for day, v in [(20260908, "v1"), (20260909, "v1"), (20260908, "v2")]
)
# For support-t1, 6 in V1 and NEXT_DAY, and 7 in V2.
COUNT = "SELECT count(*) FROM orders"
COUNT_IN_WINDOW = f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc"
FAN_OUT = "SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)"


def categories(case):
    return [failure.category for failure in case.failures]


class Scripted:
    """A model that gives these replies in turn, and keeps what it was shown."""

    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def complete(self, instructions, turns, deadline, *, varied=False):
        self.prompts.append("\n".join([instructions, *turns]))
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return Completion(reply, 100)
