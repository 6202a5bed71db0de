version: 1
arguments:
  message: My parcel is a week late.
steps:
  - query: My parcel is a week late.
    reply: Delivery.
result: { team: delivery, reply: Delivery. }
