import unittest

import basket


class Basket(unittest.TestCase):
    def test_total(self):
        self.assertEqual(basket.total([(251, 2), (100, 1)]), 602)

    def test_small_orders_pay_shipping(self):
        self.assertEqual(basket.shipping(4999), 495)
