"""Dashboards, alarms and collector configuration for whole runs."""
