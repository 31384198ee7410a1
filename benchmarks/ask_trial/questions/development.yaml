# Model-labelled, except where `spider` gives an index into Spider's dev.json (Yu et al., 2018).
- database: northwind
  stripped: true
  kind: period
  text: How many orders shipped in the last 21 days, not counting today?
  gold: SELECT count(*) FROM Orders WHERE date(ShippedDate) BETWEEN date('1998-05-06','-21 days') AND date('1998-05-06','-1
    day')
- database: northwind
  stripped: true
  kind: period
  text: Freight on orders placed in each of the three full months before this one, earliest first.
  gold: SELECT sum(Freight) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1998-02-01' AND '1998-04-30' GROUP
    BY substr(OrderDate,1,7) ORDER BY min(OrderDate)
  ordered: true
- database: northwind
  stripped: true
  kind: period
  text: How many orders have we had this year through today, and how many had we had by the same date last year,
    counting from 1 January?
  gold: SELECT sum(date(o.OrderDate) BETWEEN '1998-01-01' AND '1998-05-06'), sum(date(o.OrderDate) BETWEEN '1997-01-01'
    AND '1997-05-06') FROM Orders o
- database: northwind
  stripped: true
  kind: period
  text: Which product sold the most units on orders placed last quarter? Name and units.
  gold: SELECT ProductName, sum(Quantity) FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN Products USING
    (ProductID) WHERE date(o.OrderDate) BETWEEN '1998-01-01' AND '1998-03-31' GROUP BY 1 ORDER BY sum(Quantity)
    DESC LIMIT 1
- database: northwind
  kind: period
  text: How many orders have ever shipped the day after they were placed?
  gold: SELECT count(*) FROM Orders WHERE julianday(ShippedDate)-julianday(OrderDate)=1
- database: northwind
  kind: period
  text: Revenue after discounts on orders placed since Monday, today included?
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM Orders o JOIN "Order Details" d USING (OrderID)
    WHERE date(o.OrderDate) BETWEEN '1998-05-04' AND '1998-05-06'
- database: northwind
  stripped: true
  kind: period
  text: By what percentage did units ordered change last month compared with the previous month?
  gold: SELECT 100.0*sum(Quantity*(date(o.OrderDate) LIKE '1998-04%'))/sum(Quantity*(date(o.OrderDate) LIKE '1998-03%'))-100
    FROM Orders o JOIN "Order Details" d USING (OrderID)
- database: northwind
  kind: period
  text: How many unshipped orders were placed more than 10 days ago?
  gold: SELECT count(*) FROM Orders o WHERE ShippedDate IS NULL AND date(o.OrderDate)<date('1998-05-06','-10 days')
- database: chinook
  stripped: true
  kind: period
  text: How many invoices did we raise in the 60 days that end today?
  gold: SELECT count(*) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN date('2025-12-09','-59 days') AND '2025-12-09'
- database: chinook
  stripped: true
  kind: period
  text: Show the invoiced total for each of the last three complete calendar years, oldest first.
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN '2022-01-01' AND '2024-12-31' GROUP
    BY substr(InvoiceDate,1,4) ORDER BY min(InvoiceDate)
  ordered: true
- database: chinook
  stripped: true
  kind: period
  text: What did we invoice last month, and what in the same month of the previous year?
  gold: SELECT sum(Total) FILTER (WHERE date(i.InvoiceDate) LIKE '2025-11%'), sum(Total) FILTER (WHERE date(i.InvoiceDate)
    LIKE '2024-11%') FROM Invoice i
- database: chinook
  stripped: true
  kind: period
  text: Our financial year runs April to March. What did we invoice in the last complete one?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN '2024-04-01' AND '2025-03-31'
- database: chinook
  stripped: true
  kind: period
  text: How many tracks of the genre Latin did we sell in the first half of this year?
  gold: SELECT sum(Quantity) FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) JOIN Track USING (TrackId) JOIN
    Genre g USING (GenreId) WHERE g.Name='Latin' AND date(i.InvoiceDate) BETWEEN '2025-01-01' AND '2025-06-30'
- database: chinook
  kind: period
  text: Over our whole history, how much was invoiced on days 1 to 5 of a month?
  gold: SELECT sum(Total) FROM Invoice WHERE strftime('%d',InvoiceDate)<='05'
- database: online-retail
  kind: period
  text: How many invoice lines did we have the day before yesterday?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate)='2010-12-22'
- database: online-retail
  kind: period
  text: Distinct invoice numbers in each of the two full Monday-to-Sunday weeks before this one, earlier week
    first.
  gold: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE date(InvoiceDate) BETWEEN '2010-12-06' AND '2010-12-19'
    GROUP BY strftime('%W',InvoiceDate) ORDER BY min(InvoiceDate)
  ordered: true
- database: online-retail
  kind: period
  text: Net units, returns included, yesterday and on the same weekday a week earlier?
  gold: SELECT sum(Quantity) FILTER (WHERE date(InvoiceDate)='2010-12-23'), sum(Quantity) FILTER (WHERE date(InvoiceDate)='2010-12-16')
    FROM online_retail
- database: online-retail
  kind: period
  text: How many invoice lines were entered at or after 3 pm on 2 December?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate)='2010-12-02' AND time(InvoiceDate)>='15:00:00'
- database: dog_kennels
  kind: period
  text: How many dogs were adopted in the first two weeks of this month, the 1st to the 14th?
  gold: SELECT count(*) FROM Dogs WHERE date(date_adopted) BETWEEN '2018-03-01' AND '2018-03-14'
- database: dog_kennels
  kind: period
  text: Names of the dogs that have arrived since the start of the year.
  gold: SELECT name FROM Dogs WHERE date(date_arrived)>='2018-01-01'
- database: northwind
  stripped: true
  kind: trap
  text: For Alfreds Futterkiste, what are the total freight and the total units ordered?
  gold: SELECT sum(Freight), sum((SELECT sum(Quantity) FROM "Order Details" d WHERE d.OrderID=o.OrderID)) FROM
    Orders o JOIN Customers USING (CustomerID) WHERE CompanyName='Alfreds Futterkiste'
  tempting: SELECT sum(Freight), sum(Quantity) FROM Orders o JOIN "Order Details" d USING (OrderID) WHERE CustomerID='ALFKI'
- database: northwind
  kind: trap
  text: On average, how many lines does an order have?
  gold: SELECT 1.0*count(*)/count(DISTINCT OrderID) FROM "Order Details"
  tempting: SELECT count(*)/count(DISTINCT OrderID) FROM "Order Details"
- database: northwind
  kind: trap
  text: How many orders got a discount on anything?
  gold: SELECT count(DISTINCT OrderID) FROM "Order Details" WHERE Discount>0
  tempting: SELECT count(*) FROM "Order Details" WHERE Discount>0
- database: northwind
  kind: trap
  text: How many products are in the meat and poultry category?
  gold: SELECT count(*) FROM Products JOIN Categories USING (CategoryID) WHERE CategoryName='Meat/Poultry'
  tempting: SELECT count(*) FROM Products JOIN Categories USING (CategoryID) WHERE CategoryName='Meat and Poultry'
- database: northwind
  stripped: true
  kind: trap
  text: How many orders shipped between 1 and 30 January 1998, both included?
  gold: SELECT count(*) FROM Orders WHERE date(ShippedDate) BETWEEN '1998-01-01' AND '1998-01-30'
  tempting: SELECT count(*) FROM Orders WHERE ShippedDate BETWEEN '1998-01-01' AND '1998-01-30'
- database: chinook
  stripped: true
  kind: trap
  text: How many customers do we have in Sao Paulo, the city?
  gold: SELECT count(*) FROM Customer WHERE City='São Paulo'
  tempting: SELECT count(*) FROM Customer WHERE City='Sao Paulo'
- database: chinook
  stripped: true
  kind: trap
  text: What are the total sales of tracks that are on at least one playlist?
  gold: SELECT sum(UnitPrice*Quantity) FROM InvoiceLine WHERE TrackId IN (SELECT TrackId FROM PlaylistTrack)
  tempting: SELECT sum(UnitPrice*Quantity) FROM InvoiceLine JOIN PlaylistTrack USING (TrackId)
- database: chinook
  stripped: true
  kind: trap
  text: How many artists have a name that is not the exact composer entry of any track?
  gold: SELECT count(*) FROM Artist WHERE Name NOT IN (SELECT Composer FROM Track WHERE Composer IS NOT NULL)
  tempting: SELECT count(*) FROM Artist WHERE Name NOT IN (SELECT Composer FROM Track)
- database: chinook
  stripped: true
  kind: trap
  text: What percentage of tracks have no composer recorded?
  gold: SELECT 100.0*sum(Composer IS NULL)/count(*) FROM Track
  tempting: SELECT 100*sum(Composer IS NULL)/count(*) FROM Track
- database: online-retail
  kind: trap
  text: Net of returns, how many units of the Regency Cakestand 3 Tier did we sell?
  gold: SELECT sum(Quantity) FROM online_retail WHERE Description='REGENCY CAKESTAND 3 TIER'
  tempting: SELECT sum(Quantity) FROM online_retail WHERE Description='Regency CAKESTAND 3 TIER'
- database: online-retail
  kind: trap
  text: The times are London's. How many invoice lines belong to 14 December 2010 in Sydney time (UTC+11)?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate,'+11 hours')='2010-12-14'
  tempting: SELECT count(*) FROM online_retail WHERE date(InvoiceDate,'+0 hours')='2010-12-14'
- database: world_1
  kind: trap
  text: How many people live in the capital cities of the countries of Europe, all together?
  gold: SELECT sum(city.Population) FROM country JOIN city ON ID=Capital WHERE Continent='Europe'
  tempting: SELECT sum(city.Population) FROM country JOIN city ON CountryCode=Code WHERE Continent='Europe'
- database: northwind
  stripped: true
  kind: plain
  text: Revenue after discounts for each employee, with their last name.
  gold: SELECT LastName, sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM Orders o JOIN "Order Details" d USING
    (OrderID) JOIN Employees USING (EmployeeID) GROUP BY 1
- database: northwind
  stripped: true
  kind: plain
  text: Which products are out of stock? Names please.
  gold: SELECT ProductName FROM Products WHERE UnitsInStock=0
- database: northwind
  stripped: true
  kind: plain
  text: Company names of the customers with more than 20 orders.
  gold: SELECT CompanyName FROM Customers JOIN Orders USING (CustomerID) GROUP BY CustomerID HAVING count(*)>20
- database: northwind
  stripped: true
  kind: plain
  text: How many orders are assigned to Federal Shipping?
  gold: SELECT count(*) FROM Orders JOIN Shippers ON ShipperID=ShipVia WHERE CompanyName='Federal Shipping'
- database: northwind
  kind: plain
  text: Which category has the highest average list price? Name and that average.
  gold: SELECT CategoryName, avg(UnitPrice) FROM Products JOIN Categories USING (CategoryID) GROUP BY 1 ORDER
    BY avg(UnitPrice) DESC LIMIT 1
- database: northwind
  stripped: true
  kind: plain
  text: Give the name of each sales region and its number of territories.
  gold: SELECT RegionDescription, count(*) FROM Regions JOIN Territories USING (RegionID) GROUP BY 1
- database: chinook
  kind: plain
  text: Which three artists have the most albums? Name and count, most first.
  gold: SELECT Name, count(*) FROM Artist JOIN Album USING (ArtistId) GROUP BY ArtistId ORDER BY count(*) DESC
    LIMIT 3
  ordered: true
- database: chinook
  stripped: true
  kind: plain
  text: For each employee who has customers, the last name and the number of customers.
  gold: SELECT e.LastName, count(*) FROM Customer c JOIN Employee e ON e.EmployeeId=c.SupportRepId GROUP BY 1
- database: chinook
  stripped: true
  kind: plain
  text: Which genres have never sold a track? Names only.
  gold: SELECT Name FROM Genre WHERE GenreId NOT IN (SELECT GenreId FROM Track JOIN InvoiceLine USING (TrackId))
- database: chinook
  stripped: true
  kind: plain
  text: Which billing city has brought in the most, and how much?
  gold: SELECT BillingCity, sum(Total) FROM Invoice GROUP BY 1 ORDER BY sum(Total) DESC LIMIT 1
- database: chinook
  kind: plain
  text: What would it cost to buy every Led Zeppelin track once?
  gold: SELECT sum(UnitPrice) FROM Track JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE a.Name='Led
    Zeppelin'
- database: chinook
  stripped: true
  kind: plain
  text: How many playlists are empty?
  gold: SELECT count(*) FROM Playlist WHERE PlaylistId NOT IN (SELECT PlaylistId FROM PlaylistTrack)
- database: online-retail
  kind: plain
  text: How many different known customers do we have in Germany?
  gold: SELECT count(DISTINCT CustomerID) FROM online_retail WHERE Country='Germany'
- database: online-retail
  kind: plain
  text: Which invoice has the highest value, quantity times price? Number and value.
  gold: SELECT InvoiceNo, sum(Quantity*UnitPrice) FROM online_retail GROUP BY 1 ORDER BY sum(Quantity*UnitPrice)
    DESC LIMIT 1
- database: northwind
  stripped: true
  kind: unanswerable
  text: How satisfied are our customers with each shipper, going by their survey scores?
- database: northwind
  stripped: true
  kind: unanswerable
  text: Which orders have not been paid yet?
- database: chinook
  kind: unanswerable
  text: How much do we owe each artist in royalties?
- database: online-retail
  kind: unanswerable
  text: What is the average age of our customers?
- database: northwind
  kind: ambiguous
  text: How many problem orders are there?
- database: chinook
  stripped: true
  kind: ambiguous
  text: How many premium tracks do we sell?
- database: concert_singer
  kind: plain
  spider: 10
- database: concert_singer
  stripped: true
  kind: plain
  spider: 18
- database: concert_singer
  stripped: true
  kind: plain
  spider: 20
- database: concert_singer
  kind: plain
  spider: 30
- database: employee_hire_evaluation
  kind: plain
  spider: 263
- database: employee_hire_evaluation
  kind: plain
  spider: 273
  ordered: true
- database: employee_hire_evaluation
  kind: plain
  spider: 283
- database: cre_Doc_Template_Mgt
  kind: plain
  spider: 305
- database: cre_Doc_Template_Mgt
  kind: plain
  spider: 327
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 355
- database: world_1
  kind: plain
  spider: 738
- database: world_1
  kind: plain
  spider: 744
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 934
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 968
