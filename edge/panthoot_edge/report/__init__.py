"""How events leave: messages, the journal, MQTT and result tables."""
