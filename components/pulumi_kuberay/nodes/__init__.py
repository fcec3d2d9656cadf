"""Whether new pods can get nodes. Pure: the caller reads the nodes, the pools and the queues."""

from .demand import Demand
from .fit import Answer, Fit, fit
from .inventory import BoundPod, Inventory, Node, Queue
from .room import Starts

__all__ = ["Answer", "BoundPod", "Demand", "Fit", "Inventory", "Node", "Queue", "Starts", "fit"]
