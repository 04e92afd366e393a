"""A head and a second node from Ray's test cluster, since `ray start` joins no loopback head.

The second node has a home of its own and is replaced when it dies. Each start prints a JSON line.
"""

import json
import os
import sys

from clearway.cluster.environment import private_home, variables
from clearway.cluster.head import free_port


def main(second_home):
    from ray.cluster_utils import Cluster  # After Clearway has set Ray's defaults.

    def raylet(node):
        return node.all_processes["raylet"][0].process

    cluster = Cluster()
    ports = {"dashboard_port": free_port(), "dashboard_agent_listen_port": free_port()}
    head = cluster.add_node(include_dashboard=True, **ports)
    with variables(
        {"CLEARWAY_HOME": second_home, "CLEARWAY_STORAGE": "", "MLFLOW_TRACKING_URI": ""}
    ):
        while True:
            node = cluster.add_node()
            pids = [raylet(each).pid for each in (head, node)]
            places = {"dashboard": f"http://{head.webui_url}", "address": cluster.address}
            print(json.dumps({**places, "second": node.node_id, "pids": pids}), flush=True)
            raylet(node).wait()


if __name__ == "__main__":
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with private_home() as home, variables(home):
        main(sys.argv[1])
