-- The account and the traffic for docker-compose.yml.
CREATE USER binlogd IDENTIFIED BY 'toy';
GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO binlogd;

CREATE DATABASE shop;
CREATE TABLE shop.item (id INT PRIMARY KEY, name VARCHAR(40), price DECIMAL(8,2), sold INT);
INSERT INTO shop.item VALUES (1, 'Tea', 9.90, 0), (2, 'Coffee', 7.50, 0);
CREATE EVENT shop.traffic ON SCHEDULE EVERY 2 SECOND
DO UPDATE shop.item SET sold = sold + 1 ORDER BY RAND() LIMIT 1;
