"""Reads what earlier releases stored as this version would have stored it. No stored file is changed.

Each migration is applied where its data is loaded, so code outside the store never sees an older form.
"""
