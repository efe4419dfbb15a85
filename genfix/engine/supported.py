"""The releases of transformers that genfix has been tested on."""

OLDEST_RELEASE = "4.40.0"
NEWEST_SERIES = "5.27"
