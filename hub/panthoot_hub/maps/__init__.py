"""The park under the stations: its boundary, rivers and trails, from the files that a GIS or a GPS saves."""
