# Makes up orders, passes them through JSON text, and finds the best customer. Its input is [ORDERS, ROUNDS].
def order($round):
  {id: ., customer: "c\((. * 7919 + $round) % 97)", lines: [{item: "nut", price: (. % 500)}, {item: "bolt", price: 7}]};

. as [$orders, $rounds]
| range($rounds) as $round
| [range($orders) | order($round)]
| tojson | fromjson
| reduce .[] as $order ({}; . + {($order.customer): (.[$order.customer] + $order.lines[0].price)})
| to_entries | max_by(.value)
