"""Read an exporter or a Prometheus once, and judge its GPUs by the alerts' own limits."""
