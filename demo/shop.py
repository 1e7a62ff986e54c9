"""A small shop that takes orders. It remembers each one to refuse duplicates, and never forgets any."""
import collections
import signal
import time

ORDERS_PER_TICK = 5
TICK_SECONDS = 0.01
LIFETIME_SECONDS = 300


class Order:
    def __init__(self, number: int) -> None:
        self.number = number
        self.receipt = f"Thank you for order {number}".ljust(1500)


seen_orders: dict[int, Order] = {}
# A bounded cache of the same class, which keeps turning over and is innocent.
recent_orders: collections.deque[Order] = collections.deque(maxlen=500)


def take(number: int) -> None:
    recent_orders.append(Order(number))
    if number not in seen_orders:
        seen_orders[number] = Order(number)


def main() -> None:
    signal.alarm(LIFETIME_SECONDS)
    number = 0
    while True:
        number += 1
        take(number)
        if number % ORDERS_PER_TICK == 0:
            time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    main()
