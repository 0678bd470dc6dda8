"""How long each measured joint follows behind its command. That is no error of a clock."""

from hfcore.sync.latency.measure import joint_latencies, joint_latency
from hfcore.sync.latency.pairing import command_pairs
from hfcore.sync.latency.result import JointLatency, Latency

__all__ = ["JointLatency", "Latency", "command_pairs", "joint_latencies", "joint_latency"]
