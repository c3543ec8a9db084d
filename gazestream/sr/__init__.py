"""Scanpath successor representations (Hayes, Petrov & Sederberg, 2011), and scores predicted from them."""
