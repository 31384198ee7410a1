"""Run Debezium's engine until stdin closes: `run_debezium.py PROPERTIES_AS_JSON LOG`.

It has a process of its own, because a JVM cannot be started twice in one and does not survive a fork.
"""

import json
import sys
import threading
from pathlib import Path

from pydbzengine import BasePythonChangeHandler, DebeziumJsonEngine


class Appender(BasePythonChangeHandler):
    def handleJsonBatch(self, records):
        with Path(sys.argv[2]).open("a", encoding="utf-8") as log:
            log.writelines(f"{record.value() or 'null'}\n" for record in records)


engine = DebeziumJsonEngine(properties=json.loads(sys.argv[1]), handler=Appender())
threading.Thread(target=lambda: (sys.stdin.read(), engine.close()), daemon=True).start()
engine.run()
