"""Which way vehicles drove between cameras, and the flows that this adds up to."""
