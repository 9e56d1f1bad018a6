"""Apart from `bus`, so that nodes without a CAN port need not load python-can."""


class BusError(Exception):
    pass
