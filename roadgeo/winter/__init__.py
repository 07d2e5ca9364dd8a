"""Closure advice, its rules, friction and road surface temperature."""
