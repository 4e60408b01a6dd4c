"""Cases and workloads for the ops of TensorFlow Text and of decision forests."""
