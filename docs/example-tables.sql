-- The tables that the manual's examples use without declaring them. To try an example, paste it into this shell:
--   cd docs && millrace sql -i example-tables.sql

CREATE TABLE orders (
  id BIGINT, customer BIGINT, sku STRING, amount DECIMAL(9, 2), currency STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts
) WITH ('connector' = 'filesystem', 'path' = 'example-data/orders.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE customers (id BIGINT, name STRING)
WITH ('connector' = 'filesystem', 'path' = 'example-data/customers.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE payments (order_id BIGINT, amount DECIMAL(9, 2), ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = 'example-data/payments.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE rates (currency STRING PRIMARY KEY NOT ENFORCED, rate DECIMAL(4, 1), ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = 'example-data/rates.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE sales (region STRING, item STRING, price INT, buyer BIGINT, paid BOOLEAN)
WITH ('connector' = 'filesystem', 'path' = 'example-data/sales.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE scores (game STRING, player STRING, points INT)
WITH ('connector' = 'filesystem', 'path' = 'example-data/scores.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE readings (oven INT, degrees INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = 'example-data/readings.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE clicks (page STRING, visitor BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'example-data/clicks.csv', 'format' = 'csv', 'csv.ignore-first-line' = 'true');

CREATE TABLE carts (id BIGINT, tags ARRAY<STRING>, lines ARRAY<ROW<sku STRING, qty INT>>)
WITH ('connector' = 'filesystem', 'path' = 'example-data/carts.json', 'format' = 'json');
