"""Users' tables, layers and OSM files in; GeoPackages out."""
