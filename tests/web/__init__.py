"""A package, so that the browser and the services are closed when its tests are done."""
