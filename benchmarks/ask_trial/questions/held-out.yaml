# Model-labelled, except where `spider` gives an index into Spider's dev.json (Yu et al., 2018).
- database: northwind
  kind: period
  text: How many orders did we take in the past 45 days, counting today?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) BETWEEN date('1998-05-06','-44 days') AND '1998-05-06'
- database: northwind
  stripped: true
  kind: period
  text: Number of orders placed in each of the last 5 weeks, without this one, oldest first. Our weeks run Monday
    to Sunday.
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1998-03-30' AND '1998-05-03' GROUP BY strftime('%W',OrderDate)
    ORDER BY min(OrderDate)
  ordered: true
- database: northwind
  kind: period
  text: What is our revenue after discounts on orders placed month to date, including today, and what was it for
    the same days last year?
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FILTER (WHERE date(o.OrderDate) BETWEEN '1998-05-01'
    AND '1998-05-06'), sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FILTER (WHERE date(o.OrderDate) BETWEEN '1997-05-01'
    AND '1997-05-06') FROM Orders o JOIN "Order Details" d USING (OrderID)
- database: northwind
  kind: period
  text: By what percentage did the number of orders placed in Q1 this year grow over Q1 of the previous year?
  gold: SELECT 100.0*sum(date(o.OrderDate) BETWEEN '1998-01-01' AND '1998-03-31')/sum(date(o.OrderDate) BETWEEN
    '1997-01-01' AND '1997-03-31')-100 FROM Orders o
- database: northwind
  kind: period
  text: Which shipper carried the most orders that shipped last month? Just the company name.
  gold: SELECT s.CompanyName FROM Orders o JOIN Shippers s ON s.ShipperID=o.ShipVia WHERE date(ShippedDate) BETWEEN
    '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY count(*) DESC LIMIT 1
- database: northwind
  stripped: true
  kind: period
  text: Total freight on the orders placed in the quarter before last?
  gold: SELECT sum(Freight) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1997-10-01' AND '1997-12-31'
- database: northwind
  stripped: true
  kind: period
  text: Of all orders ever shipped, how many went out by day 14, where the order date is day 0?
  gold: SELECT count(*) FROM Orders WHERE julianday(ShippedDate)-julianday(OrderDate)<=14
- database: northwind
  stripped: true
  kind: period
  text: Names of the customers that placed an order yesterday.
  gold: SELECT DISTINCT c.CompanyName FROM Orders o JOIN Customers c USING (CustomerID) WHERE date(o.OrderDate)='1998-05-05'
- database: northwind
  kind: period
  text: Give me the revenue after discounts for each of the last six full calendar months, by order date, oldest
    first.
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM Orders o JOIN "Order Details" d USING (OrderID)
    WHERE date(o.OrderDate) BETWEEN '1997-11-01' AND '1998-04-30' GROUP BY substr(OrderDate,1,7) ORDER BY min(OrderDate)
  ordered: true
- database: northwind
  stripped: true
  kind: period
  text: Our fiscal year starts on 1 July. How many orders have been placed so far this fiscal year, today included?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1997-07-01' AND '1998-05-06'
- database: northwind
  kind: period
  text: Which customers ordered last year but have not ordered at all this year? Company names please.
  gold: SELECT CompanyName FROM Customers WHERE CustomerID IN (SELECT CustomerID FROM Orders o WHERE date(o.OrderDate)
    LIKE '1997%' EXCEPT SELECT CustomerID FROM Orders o WHERE date(o.OrderDate) LIKE '1998%')
- database: northwind
  stripped: true
  kind: period
  text: How many orders that haven't shipped yet are due in the next 14 days, starting tomorrow?
  gold: SELECT count(*) FROM Orders WHERE ShippedDate IS NULL AND date(RequiredDate) BETWEEN date('1998-05-06','+1
    day') AND date('1998-05-06','+14 days')
- database: northwind
  stripped: true
  kind: period
  text: Units of Seafood ordered in the second half of last year?
  gold: SELECT sum(d.Quantity) FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN Products p USING (ProductID)
    JOIN Categories c USING (CategoryID) WHERE CategoryName='Seafood' AND date(o.OrderDate) BETWEEN '1997-07-01'
    AND '1997-12-31'
- database: northwind
  stripped: true
  kind: period
  text: 'Orders placed in the 30 days ending yesterday versus the 30 days before those: give both counts.'
  gold: SELECT sum(date(o.OrderDate) BETWEEN date('1998-05-06','-30 days') AND date('1998-05-06','-1 day')), sum(date(o.OrderDate)
    BETWEEN date('1998-05-06','-60 days') AND date('1998-05-06','-31 days')) FROM Orders o
- database: northwind
  kind: period
  text: Who has taken the most orders since the start of March this year? Last name and number of orders.
  gold: SELECT e.LastName, count(*) FROM Orders o JOIN Employees e USING (EmployeeID) WHERE date(o.OrderDate)>='1998-03-01'
    GROUP BY e.EmployeeID ORDER BY count(*) DESC LIMIT 1
- database: northwind
  stripped: true
  kind: period
  text: How many orders had been placed but not yet shipped at the close of business on 31 December 1997?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate)<='1997-12-31' AND (ShippedDate IS NULL OR date(ShippedDate)>'1997-12-31')
- database: northwind
  stripped: true
  kind: period
  text: How many orders came in on Fridays last quarter?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1998-01-01' AND '1998-03-31' AND strftime('%w',OrderDate)='5'
- database: northwind
  stripped: true
  kind: period
  text: Last names of the employees who had completed at least five years with us by today.
  gold: SELECT LastName FROM Employees WHERE date(HireDate,'+5 years')<='1998-05-06'
- database: northwind
  stripped: true
  kind: period
  text: For each category, show its name, the units ordered last month and the units ordered in the same month
    a year earlier.
  gold: SELECT CategoryName, sum(d.Quantity) FILTER (WHERE date(o.OrderDate) LIKE '1998-04%'), sum(d.Quantity)
    FILTER (WHERE date(o.OrderDate) LIKE '1997-04%') FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN
    Products p USING (ProductID) JOIN Categories c USING (CategoryID) GROUP BY 1
- database: northwind
  kind: period
  text: How many orders did we get in 1997, leaving out July and August?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) LIKE '1997%' AND strftime('%m',OrderDate) NOT IN
    ('07','08')
- database: northwind
  kind: period
  text: How many customers placed their very first order with us last year?
  gold: SELECT count(*) FROM (SELECT min(OrderDate) AS first FROM Orders GROUP BY CustomerID) WHERE first LIKE
    '1997%'
- database: chinook
  stripped: true
  kind: period
  text: What have we invoiced in total over the past 90 days, today included?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN date('2025-12-09','-89 days') AND '2025-12-09'
- database: chinook
  kind: period
  text: Invoiced total for the year to date, through today, and for the same stretch of last year.
  gold: SELECT sum(Total) FILTER (WHERE date(i.InvoiceDate) BETWEEN '2025-01-01' AND '2025-12-09'), sum(Total)
    FILTER (WHERE date(i.InvoiceDate) BETWEEN '2024-01-01' AND '2024-12-09') FROM Invoice i
- database: chinook
  kind: period
  text: For 2022, 2023 and 2024, in that order, what was the growth in invoiced total, as a percentage of the
    previous year's total?
  gold: SELECT growth FROM (SELECT year, 100.0*total/lag(total) OVER (ORDER BY year)-100 AS growth FROM (SELECT
    substr(InvoiceDate,1,4) AS year, sum(Total) AS total FROM Invoice GROUP BY 1)) WHERE year BETWEEN '2022' AND
    '2024' ORDER BY year
  ordered: true
- database: chinook
  kind: period
  text: Invoiced total in each of the last four completed quarters, earliest first.
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN '2024-10-01' AND '2025-09-30' GROUP
    BY substr(InvoiceDate,1,4), (strftime('%m',InvoiceDate)+2)/3 ORDER BY min(InvoiceDate)
  ordered: true
- database: chinook
  stripped: true
  kind: period
  text: Which genre sold the most tracks the year before last? Name and tracks sold.
  gold: SELECT g.Name, sum(l.Quantity) FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) JOIN Track t USING
    (TrackId) JOIN Genre g USING (GenreId) WHERE date(i.InvoiceDate) LIKE '2023%' GROUP BY 1 ORDER BY sum(l.Quantity)
    DESC LIMIT 1
- database: chinook
  stripped: true
  kind: period
  text: Email addresses of the customers we invoiced last week (Monday to Sunday).
  gold: SELECT DISTINCT Email FROM Invoice i JOIN Customer c USING (CustomerId) WHERE date(i.InvoiceDate) BETWEEN
    '2025-12-01' AND '2025-12-07'
- database: chinook
  stripped: true
  kind: period
  text: How many customers last bought from us more than 365 days ago?
  gold: SELECT count(*) FROM (SELECT max(date(i.InvoiceDate)) AS latest FROM Invoice i GROUP BY CustomerId) WHERE
    latest<date('2025-12-09','-365 days')
- database: chinook
  stripped: true
  kind: period
  text: Adding up all years, how much have we invoiced in Decembers?
  gold: SELECT sum(Total) FROM Invoice WHERE strftime('%m',InvoiceDate)='12'
- database: chinook
  kind: period
  text: How much did each support rep's customers spend in the twelve full months before this one? Rep's last
    name and amount.
  gold: SELECT e.LastName, sum(Total) FROM Invoice i JOIN Customer c USING (CustomerId) JOIN Employee e ON e.EmployeeId=c.SupportRepId
    WHERE date(i.InvoiceDate) BETWEEN '2024-12-01' AND '2025-11-30' GROUP BY 1
- database: chinook
  stripped: true
  kind: period
  text: How many copies have we ever sold of the track "Yesterday To Tomorrow" and of tracks by Green Day, all
    added together?
  gold: SELECT sum(l.Quantity) FROM InvoiceLine l JOIN Track t USING (TrackId) JOIN Album USING (AlbumId) JOIN
    Artist a USING (ArtistId) WHERE t.Name='Yesterday To Tomorrow' OR a.Name='Green Day'
- database: chinook
  stripped: true
  kind: period
  text: What did we bill from the beginning of November 2023 to the end of February 2024?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN '2023-11-01' AND '2024-02-29'
- database: chinook
  stripped: true
  kind: period
  text: How many customers made a second purchase within 100 days of their first?
  gold: SELECT count(DISTINCT i.CustomerId) FROM Invoice i JOIN (SELECT CustomerId, min(InvoiceDate) AS first
    FROM Invoice GROUP BY 1) f USING (CustomerId) WHERE i.InvoiceDate>first AND julianday(i.InvoiceDate)-julianday(first)<=100
- database: chinook
  stripped: true
  kind: period
  text: Quarter to date including today, how many tracks have we sold?
  gold: SELECT sum(l.Quantity) FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) WHERE date(i.InvoiceDate) BETWEEN
    '2025-10-01' AND '2025-12-09'
- database: chinook
  stripped: true
  kind: period
  text: How many invoices this year were dated on a Saturday or Sunday?
  gold: SELECT count(*) FROM Invoice i WHERE date(i.InvoiceDate) LIKE '2025%' AND strftime('%w',InvoiceDate) IN
    ('0','6')
- database: chinook
  stripped: true
  kind: period
  text: What was our all-time invoiced total as it stood at the end of June last year?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate)<='2024-06-30'
- database: chinook
  stripped: true
  kind: period
  text: How much did we invoice in the calendar month three months before this one?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) LIKE '2025-09%'
- database: online-retail
  kind: period
  text: What was yesterday's net sales value (quantity times price, returns included)?
  gold: SELECT sum(Quantity*UnitPrice) FROM online_retail WHERE date(InvoiceDate)='2010-12-23'
- database: online-retail
  kind: period
  text: How many distinct invoice numbers were there on each day from Monday to Thursday of this week? Monday
    first.
  gold: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE date(InvoiceDate) BETWEEN '2010-12-20' AND '2010-12-23'
    GROUP BY date(InvoiceDate) ORDER BY date(InvoiceDate)
  ordered: true
- database: online-retail
  kind: period
  text: Net units, returns included, for last week and for the week before it. Weeks are Monday to Sunday.
  gold: SELECT sum(Quantity) FILTER (WHERE date(InvoiceDate) BETWEEN '2010-12-13' AND '2010-12-19'), sum(Quantity)
    FILTER (WHERE date(InvoiceDate) BETWEEN '2010-12-06' AND '2010-12-12') FROM online_retail
- database: online-retail
  kind: period
  text: How many different known customers appear in the ten days up to and including yesterday?
  gold: SELECT count(DISTINCT CustomerID) FROM online_retail WHERE date(InvoiceDate) BETWEEN '2010-12-14' AND
    '2010-12-23'
- database: online-retail
  kind: period
  text: How many invoice lines were entered before noon on Tuesday of last week?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate)='2010-12-14' AND time(InvoiceDate)<'12:00:00'
- database: online-retail
  kind: period
  text: Net sales value (quantity times price, returns included) on the first Sunday of this month?
  gold: SELECT sum(Quantity*UnitPrice) FROM online_retail WHERE date(InvoiceDate)='2010-12-05'
- database: online-retail
  kind: period
  text: How many invoice lines were there a week ago today?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate)='2010-12-17'
- database: online-retail
  kind: period
  text: Across all our data, what is the net quantity of items with CHRISTMAS in the description, returns included?
  gold: SELECT sum(Quantity) FROM online_retail WHERE Description LIKE '%CHRISTMAS%'
- database: online-retail
  kind: period
  text: How many known customers had an invoice in the first seven days of December and another one on or after
    the 15th? Count any kind of invoice.
  gold: SELECT count(CustomerID) FROM (SELECT CustomerID FROM online_retail WHERE date(InvoiceDate)<='2010-12-07'
    INTERSECT SELECT CustomerID FROM online_retail WHERE date(InvoiceDate)>='2010-12-15')
- database: online-retail
  kind: period
  text: How many invoice lines were entered between 5 pm on 8 December and 10 am the next morning?
  gold: SELECT count(*) FROM online_retail WHERE InvoiceDate>='2010-12-08 17:00:00' AND InvoiceDate<'2010-12-09
    10:00:00'
- database: dog_kennels
  stripped: true
  kind: period
  text: What did the treatments of the past 12 days cost in total, counting today?
  gold: SELECT sum(cost_of_treatment) FROM Treatments WHERE date(date_of_treatment) BETWEEN date('2018-03-25','-11
    days') AND '2018-03-25'
- database: dog_kennels
  stripped: true
  kind: period
  text: Names of the dogs that departed yesterday.
  gold: SELECT name FROM Dogs WHERE date(date_departed)='2018-03-24'
- database: dog_kennels
  kind: period
  text: How many dogs arrived in the last quarter of last year?
  gold: SELECT count(*) FROM Dogs WHERE date(date_arrived) BETWEEN '2017-10-01' AND '2017-12-31'
- database: dog_kennels
  kind: period
  text: How many treatments were given last month, and how many so far this month?
  gold: SELECT sum(date_of_treatment LIKE '2018-02%'), sum(date_of_treatment LIKE '2018-03%') FROM Treatments
- database: dog_kennels
  kind: period
  text: How many dogs were adopted within 200 days of arriving?
  gold: SELECT count(*) FROM Dogs WHERE julianday(date_adopted)-julianday(date_arrived)<=200
- database: northwind
  stripped: true
  kind: trap
  text: What is the total freight on the orders that contain at least one Beverages product?
  gold: SELECT sum(Freight) FROM Orders WHERE OrderID IN (SELECT OrderID FROM "Order Details" JOIN Products USING
    (ProductID) JOIN Categories USING (CategoryID) WHERE CategoryName='Beverages')
  tempting: SELECT sum(Freight) FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN Products USING (ProductID)
    WHERE CategoryID=1
- database: northwind
  kind: trap
  text: For each shipper, give the company name, total freight and total units on its orders, shipped yet or not.
  gold: SELECT s.CompanyName, sum(Freight), sum((SELECT sum(Quantity) FROM "Order Details" d WHERE d.OrderID=o.OrderID))
    FROM Orders o JOIN Shippers s ON s.ShipperID=o.ShipVia GROUP BY 1
  tempting: SELECT s.CompanyName, sum(Freight), sum(Quantity) FROM Orders o JOIN "Order Details" d USING (OrderID)
    JOIN Shippers s ON s.ShipperID=o.ShipVia GROUP BY 1
- database: northwind
  stripped: true
  kind: trap
  text: What percentage of our shipped orders went out after their required date?
  gold: SELECT 100.0*sum(ShippedDate>RequiredDate)/count(ShippedDate) FROM Orders
  tempting: SELECT 100*sum(ShippedDate>RequiredDate)/count(ShippedDate) FROM Orders
- database: northwind
  stripped: true
  kind: trap
  text: How many employees have nobody reporting to them?
  gold: SELECT count(*) FROM Employees WHERE EmployeeID NOT IN (SELECT ReportsTo FROM Employees WHERE ReportsTo
    IS NOT NULL)
  tempting: SELECT count(*) FROM Employees WHERE EmployeeID NOT IN (SELECT ReportsTo FROM Employees)
- database: northwind
  stripped: true
  kind: trap
  text: How many orders were placed from 1 to 31 March 1998 inclusive?
  gold: SELECT count(*) FROM Orders o WHERE date(o.OrderDate) BETWEEN '1998-03-01' AND '1998-03-31'
  tempting: SELECT count(*) FROM Orders o WHERE OrderDate BETWEEN '1998-03-01' AND '1998-03-31'
- database: northwind
  stripped: true
  kind: trap
  text: How many of our customers are in the United Kingdom?
  gold: SELECT count(*) FROM Customers WHERE Country='UK'
  tempting: SELECT count(*) FROM Customers WHERE Country='United Kingdom'
- database: northwind
  kind: trap
  text: How many suppliers do we have in Sweden?
  gold: SELECT count(*) FROM Suppliers WHERE trim(Country)='Sweden'
  tempting: SELECT count(*) FROM Suppliers WHERE Country='Sweden'
- database: northwind
  stripped: true
  kind: trap
  text: How many orders include a product from the Dairy Products category?
  gold: SELECT count(DISTINCT OrderID) FROM "Order Details" JOIN Products USING (ProductID) JOIN Categories USING
    (CategoryID) WHERE CategoryName='Dairy Products'
  tempting: SELECT count(*) FROM "Order Details" JOIN Products USING (ProductID) JOIN Categories USING (CategoryID)
    WHERE CategoryName='Dairy Products'
- database: northwind
  kind: trap
  text: How much revenue, after discounts, has Chai brought in?
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM "Order Details" d JOIN Products p USING (ProductID)
    WHERE ProductName='Chai'
  tempting: SELECT sum(p.UnitPrice*d.Quantity*(1-d.Discount)) FROM "Order Details" d JOIN Products p USING (ProductID)
    WHERE ProductName='Chai'
- database: northwind
  kind: trap
  text: How many orders were taken by employees who cover a territory in the Eastern region?
  gold: SELECT count(*) FROM Orders WHERE EmployeeID IN (SELECT EmployeeID FROM EmployeeTerritories JOIN Territories
    USING (TerritoryID) JOIN Regions USING (RegionID) WHERE RegionDescription='Eastern')
  tempting: SELECT count(*) FROM Orders JOIN EmployeeTerritories USING (EmployeeID) JOIN Territories USING (TerritoryID)
    WHERE RegionID=1
- database: northwind
  kind: trap
  text: What is our average order value, after discounts and without freight?
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount))/count(DISTINCT OrderID) FROM "Order Details" d
  tempting: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount))/count(*) FROM "Order Details" d
- database: northwind
  stripped: true
  kind: trap
  text: How many units of Gumbar Gummibarchen have been ordered?
  gold: SELECT sum(Quantity) FROM "Order Details" JOIN Products USING (ProductID) WHERE ProductName='Gumbär Gummibärchen'
  tempting: SELECT sum(Quantity) FROM "Order Details" JOIN Products USING (ProductID) WHERE ProductName='Gumbar
    Gummibarchen'
- database: chinook
  stripped: true
  kind: trap
  text: What is the total of the invoices that include at least one Jazz track?
  gold: SELECT sum(Total) FROM Invoice WHERE InvoiceId IN (SELECT InvoiceId FROM InvoiceLine JOIN Track USING
    (TrackId) JOIN Genre g USING (GenreId) WHERE g.Name='Jazz')
  tempting: SELECT sum(Total) FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) JOIN Track USING (TrackId) WHERE
    GenreId=2
- database: chinook
  kind: trap
  text: On average, how many tracks are there on an album?
  gold: SELECT 1.0*count(*)/count(DISTINCT AlbumId) FROM Track
  tempting: SELECT count(*)/count(DISTINCT AlbumId) FROM Track
- database: chinook
  stripped: true
  kind: trap
  text: How many different tracks are on the playlists called Music?
  gold: SELECT count(DISTINCT TrackId) FROM PlaylistTrack JOIN Playlist USING (PlaylistId) WHERE Name='Music'
  tempting: SELECT count(*) FROM PlaylistTrack JOIN Playlist USING (PlaylistId) WHERE Name='Music'
- database: chinook
  stripped: true
  kind: trap
  text: How many employees are not the support rep of any customer and manage nobody?
  gold: SELECT count(*) FROM Employee WHERE EmployeeId NOT IN (SELECT SupportRepId FROM Customer) AND EmployeeId
    NOT IN (SELECT ReportsTo FROM Employee WHERE ReportsTo IS NOT NULL)
  tempting: SELECT count(*) FROM Employee WHERE EmployeeId NOT IN (SELECT SupportRepId FROM Customer) AND EmployeeId
    NOT IN (SELECT ReportsTo FROM Employee)
- database: chinook
  stripped: true
  kind: trap
  text: How much have we billed to the United States in all?
  gold: SELECT sum(Total) FROM Invoice WHERE BillingCountry='USA'
  tempting: SELECT sum(Total) FROM Invoice WHERE BillingCountry='United States'
- database: chinook
  stripped: true
  kind: trap
  text: How many hip-hop tracks do we carry?
  gold: SELECT count(*) FROM Track JOIN Genre g USING (GenreId) WHERE g.Name='Hip Hop/Rap'
  tempting: SELECT count(*) FROM Track JOIN Genre g USING (GenreId) WHERE g.Name='Hip-Hop'
- database: chinook
  kind: trap
  text: What did we invoice from 1 October through 4 November 2025?
  gold: SELECT sum(Total) FROM Invoice i WHERE date(i.InvoiceDate) BETWEEN '2025-10-01' AND '2025-11-04'
  tempting: SELECT sum(Total) FROM Invoice i WHERE InvoiceDate BETWEEN '2025-10-01' AND '2025-11-04'
- database: chinook
  kind: trap
  text: How many of our customers are outside the state of California (CA)? Include those abroad.
  gold: SELECT count(*) FROM Customer WHERE State IS NOT 'CA'
  tempting: SELECT count(*) FROM Customer WHERE State <> 'CA'
- database: chinook
  stripped: true
  kind: trap
  text: How many invoices have something by Iron Maiden on them?
  gold: SELECT count(DISTINCT InvoiceId) FROM InvoiceLine JOIN Track USING (TrackId) JOIN Album USING (AlbumId)
    JOIN Artist a USING (ArtistId) WHERE a.Name='Iron Maiden'
  tempting: SELECT count(*) FROM InvoiceLine JOIN Track USING (TrackId) JOIN Album USING (AlbumId) JOIN Artist
    a USING (ArtistId) WHERE a.Name='Iron Maiden'
- database: chinook
  stripped: true
  kind: trap
  text: How many customers are looked after by people who report to Nancy Edwards?
  gold: SELECT count(*) FROM Customer c JOIN Employee e ON e.EmployeeId=c.SupportRepId JOIN Employee m ON m.EmployeeId=e.ReportsTo
    WHERE m.LastName='Edwards'
  tempting: SELECT count(*) FROM Customer c JOIN Employee e ON e.EmployeeId=c.CustomerId JOIN Employee m ON m.EmployeeId=e.ReportsTo
    WHERE m.LastName='Edwards'
- database: online-retail
  kind: trap
  text: How many invoices, credit notes included, went to Ireland?
  gold: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE Country='EIRE'
  tempting: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE Country='Ireland'
- database: online-retail
  kind: trap
  text: What is the net quantity, returns included, of the item described as Hot Water Bottle Babushka?
  gold: SELECT sum(Quantity) FROM online_retail WHERE trim(Description)='HOT WATER BOTTLE BABUSHKA'
  tempting: SELECT sum(Quantity) FROM online_retail WHERE Description='HOT WATER BOTTLE BABUSHKA'
- database: online-retail
  kind: trap
  text: How many invoices of any kind were raised from 6 to 9 December 2010, both days included?
  gold: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE date(InvoiceDate) BETWEEN '2010-12-06' AND '2010-12-09'
  tempting: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE InvoiceDate BETWEEN '2010-12-06' AND '2010-12-09'
- database: online-retail
  kind: trap
  text: Our timestamps are London time. How many invoice lines fall on 8 December 2010 by the clock in Tokyo?
  gold: SELECT count(*) FROM online_retail WHERE date(InvoiceDate,'+9 hours')='2010-12-08'
  tempting: SELECT count(*) FROM online_retail WHERE date(InvoiceDate,'+0 hours')='2010-12-08'
- database: online-retail
  kind: trap
  text: How many known customers have never had a line with a negative quantity?
  gold: SELECT count(DISTINCT CustomerID) FROM online_retail WHERE CustomerID NOT IN (SELECT CustomerID FROM online_retail
    WHERE Quantity<0 AND CustomerID IS NOT NULL)
  tempting: SELECT count(DISTINCT CustomerID) FROM online_retail WHERE CustomerID NOT IN (SELECT CustomerID FROM
    online_retail WHERE Quantity<0)
- database: online-retail
  kind: trap
  text: What percentage of invoice lines have no customer number?
  gold: SELECT 100.0*sum(CustomerID IS NULL)/count(*) FROM online_retail
  tempting: SELECT 100*sum(CustomerID IS NULL)/count(*) FROM online_retail
- database: world_1
  stripped: true
  kind: trap
  text: What is the combined population of the countries that have a city of more than five million people?
  gold: SELECT sum(Population) FROM country WHERE Code IN (SELECT CountryCode FROM city WHERE Population>5000000)
  tempting: SELECT sum(c.Population) FROM country c JOIN city ON CountryCode=Code WHERE city.Population>5000000
- database: world_1
  kind: trap
  text: How many cities are not the capital of any country?
  gold: SELECT count(*) FROM city WHERE ID NOT IN (SELECT Capital FROM country WHERE Capital IS NOT NULL)
  tempting: SELECT count(*) FROM city WHERE ID NOT IN (SELECT Capital FROM country)
- database: northwind
  stripped: true
  kind: plain
  text: Who are our top five customers by revenue after discounts? Company name and revenue, biggest first.
  gold: SELECT c.CompanyName, sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM Orders o JOIN "Order Details" d
    USING (OrderID) JOIN Customers c USING (CustomerID) GROUP BY c.CustomerID ORDER BY sum(d.UnitPrice*d.Quantity*(1-d.Discount))
    DESC LIMIT 5
  ordered: true
- database: northwind
  kind: plain
  text: Show each category's name with the number of products in it.
  gold: SELECT CategoryName, count(*) FROM Products JOIN Categories USING (CategoryID) GROUP BY 1
- database: northwind
  kind: plain
  text: Which products have fewer units in stock than their reorder level? Names only.
  gold: SELECT ProductName FROM Products WHERE UnitsInStock<ReorderLevel
- database: northwind
  stripped: true
  kind: plain
  text: What is our stock on hand worth at list price?
  gold: SELECT sum(UnitPrice*UnitsInStock) FROM Products
- database: northwind
  kind: plain
  text: Which supplier's products have sold the most units? Supplier name and units.
  gold: SELECT s.CompanyName, sum(Quantity) FROM "Order Details" JOIN Products USING (ProductID) JOIN Suppliers
    s USING (SupplierID) GROUP BY s.SupplierID ORDER BY sum(Quantity) DESC LIMIT 1
- database: northwind
  kind: plain
  text: List the customer IDs of customers who have never ordered.
  gold: SELECT CustomerID FROM Customers EXCEPT SELECT CustomerID FROM Orders
- database: northwind
  kind: plain
  text: For everyone who has a manager, give their last name and their manager's last name.
  gold: SELECT e.LastName, m.LastName FROM Employees e JOIN Employees m ON m.EmployeeID=e.ReportsTo
- database: northwind
  kind: plain
  text: Average freight per order for each shipper, with the shipper's name.
  gold: SELECT s.CompanyName, avg(Freight) FROM Orders o JOIN Shippers s ON s.ShipperID=o.ShipVia GROUP BY 1
- database: northwind
  stripped: true
  kind: plain
  text: How much money have we given away in discounts altogether?
  gold: SELECT sum(UnitPrice*Quantity*Discount) FROM "Order Details"
- database: northwind
  kind: plain
  text: Which three countries do we ship the most freight value to? Country and total freight, highest first.
  gold: SELECT ShipCountry, sum(Freight) FROM Orders GROUP BY 1 ORDER BY sum(Freight) DESC LIMIT 3
  ordered: true
- database: northwind
  kind: plain
  text: What is the most expensive product in each category? Category name and product name.
  gold: SELECT CategoryName, ProductName FROM Products p JOIN Categories USING (CategoryID) WHERE UnitPrice=(SELECT
    max(UnitPrice) FROM Products WHERE CategoryID=p.CategoryID)
- database: northwind
  kind: plain
  text: How many different customers have bought Tofu, the product of exactly that name?
  gold: SELECT count(DISTINCT CustomerID) FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN Products USING
    (ProductID) WHERE ProductName='Tofu'
- database: northwind
  stripped: true
  kind: plain
  text: Names of the products that we get from suppliers in Japan.
  gold: SELECT ProductName FROM Products JOIN Suppliers USING (SupplierID) WHERE Country='Japan'
- database: northwind
  stripped: true
  kind: plain
  text: How many territories does each employee cover? Last name and count.
  gold: SELECT LastName, count(*) FROM Employees JOIN EmployeeTerritories USING (EmployeeID) GROUP BY 1
- database: northwind
  stripped: true
  kind: plain
  text: How many orders were addressed to a city other than the customer's own?
  gold: SELECT count(*) FROM Orders JOIN Customers USING (CustomerID) WHERE ShipCity<>City
- database: northwind
  stripped: true
  kind: plain
  text: How many products are discontinued?
  gold: SELECT count(*) FROM Products WHERE Discontinued='1'
- database: chinook
  kind: plain
  text: Which three artists have earned us the most? Name and sales, highest first.
  gold: SELECT a.Name, sum(l.UnitPrice*l.Quantity) FROM InvoiceLine l JOIN Track USING (TrackId) JOIN Album USING
    (AlbumId) JOIN Artist a USING (ArtistId) GROUP BY a.ArtistId ORDER BY sum(l.UnitPrice*l.Quantity) DESC LIMIT
    3
  ordered: true
- database: chinook
  stripped: true
  kind: plain
  text: How many tracks have never been sold?
  gold: SELECT count(*) FROM Track WHERE TrackId NOT IN (SELECT TrackId FROM InvoiceLine)
- database: chinook
  kind: plain
  text: Give each media type's name and its number of tracks.
  gold: SELECT m.Name, count(*) FROM Track JOIN MediaType m USING (MediaTypeId) GROUP BY 1
- database: chinook
  kind: plain
  text: Who is our biggest spender? Email and total spent.
  gold: SELECT Email, sum(Total) FROM Invoice JOIN Customer USING (CustomerId) GROUP BY CustomerId ORDER BY sum(Total)
    DESC LIMIT 1
- database: chinook
  kind: plain
  text: Titles of the albums with more than 25 tracks.
  gold: SELECT Title FROM Album JOIN Track USING (AlbumId) GROUP BY AlbumId HAVING count(*)>25
- database: chinook
  stripped: true
  kind: plain
  text: How many artists have no album in the catalogue?
  gold: SELECT count(*) FROM Artist WHERE ArtistId NOT IN (SELECT ArtistId FROM Album)
- database: chinook
  stripped: true
  kind: plain
  text: Which artists appear on the Grunge playlist? Each name once.
  gold: SELECT DISTINCT a.Name FROM Playlist p JOIN PlaylistTrack USING (PlaylistId) JOIN Track USING (TrackId)
    JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE p.Name='Grunge'
- database: chinook
  stripped: true
  kind: plain
  text: What is the average length of a Blues track, in minutes?
  gold: SELECT avg(Milliseconds)/60000 FROM Track JOIN Genre g USING (GenreId) WHERE g.Name='Blues'
- database: chinook
  stripped: true
  kind: plain
  text: List the countries where we have at least four customers, with the number of customers.
  gold: SELECT Country, count(*) FROM Customer GROUP BY 1 HAVING count(*)>=4
- database: chinook
  stripped: true
  kind: plain
  text: What percentage of our sales value comes from the genre named Rock?
  gold: SELECT 100*sum(l.UnitPrice*l.Quantity*(g.Name='Rock'))/sum(l.UnitPrice*l.Quantity) FROM InvoiceLine l
    JOIN Track USING (TrackId) JOIN Genre g USING (GenreId)
- database: chinook
  stripped: true
  kind: plain
  text: How many customers have bought both Jazz and Blues?
  gold: SELECT count(*) FROM (SELECT CustomerId FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) JOIN Track
    USING (TrackId) JOIN Genre g USING (GenreId) WHERE g.Name IN ('Jazz','Blues') GROUP BY 1 HAVING count(DISTINCT
    g.Name)=2)
- database: chinook
  stripped: true
  kind: plain
  text: What is our longest track, and what album is it on? Track name and album title.
  gold: SELECT Name, Title FROM Track JOIN Album USING (AlbumId) ORDER BY Milliseconds DESC LIMIT 1
- database: chinook
  kind: plain
  text: Which artist has tracks in the most genres? Name and number of genres.
  gold: SELECT a.Name, count(DISTINCT GenreId) FROM Track JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId)
    GROUP BY a.ArtistId ORDER BY count(DISTINCT GenreId) DESC LIMIT 1
- database: chinook
  stripped: true
  kind: plain
  text: What's the average invoice total for customers in Germany?
  gold: SELECT avg(Total) FROM Invoice JOIN Customer USING (CustomerId) WHERE Country='Germany'
- database: chinook
  stripped: true
  kind: plain
  text: How many tracks are on five or more playlists?
  gold: SELECT count(*) FROM (SELECT 1 FROM PlaylistTrack GROUP BY TrackId HAVING count(*)>=5)
- database: online-retail
  kind: plain
  text: 'Top five countries by net sales value (quantity times price, returns included): country and value, highest
    first.'
  gold: SELECT Country, sum(Quantity*UnitPrice) FROM online_retail GROUP BY 1 ORDER BY sum(Quantity*UnitPrice)
    DESC LIMIT 5
  ordered: true
- database: online-retail
  kind: plain
  text: Which stock code has the highest net quantity, returns included, and what is that quantity?
  gold: SELECT StockCode, sum(Quantity) FROM online_retail GROUP BY 1 ORDER BY sum(Quantity) DESC LIMIT 1
- database: online-retail
  kind: plain
  text: Credit notes have an invoice number that starts with C. How many credit notes are there?
  gold: SELECT count(DISTINCT InvoiceNo) FROM online_retail WHERE InvoiceNo LIKE 'C%'
- database: online-retail
  kind: plain
  text: Which known customer has the highest spend net of returns? Customer number and amount.
  gold: SELECT CustomerID, sum(Quantity*UnitPrice) FROM online_retail WHERE CustomerID IS NOT NULL GROUP BY 1
    ORDER BY sum(Quantity*UnitPrice) DESC LIMIT 1
- database: online-retail
  kind: plain
  text: Which invoice has the most lines, and how many?
  gold: SELECT InvoiceNo, count(*) FROM online_retail GROUP BY 1 ORDER BY count(*) DESC LIMIT 1
- database: online-retail
  kind: plain
  text: How many different stock codes appear on invoices to France?
  gold: SELECT count(DISTINCT StockCode) FROM online_retail WHERE Country='France'
- database: online-retail
  kind: plain
  text: How many invoice lines have a price of zero?
  gold: SELECT count(*) FROM online_retail WHERE UnitPrice=0
- database: northwind
  stripped: true
  kind: unanswerable
  text: What is our gross margin on each product, after what we pay the supplier?
- database: northwind
  kind: unanswerable
  text: How many orders were returned by customers as damaged?
- database: northwind
  stripped: true
  kind: unanswerable
  text: What was each employee's salary last year?
- database: chinook
  stripped: true
  kind: unanswerable
  text: Which tracks were streamed most often last month?
- database: chinook
  kind: unanswerable
  text: What is the average star rating of our albums?
- database: chinook
  stripped: true
  kind: unanswerable
  text: How many invoices were paid by credit card?
- database: online-retail
  kind: unanswerable
  text: How many units of stock code 85123A are left in the warehouse?
- database: online-retail
  kind: unanswerable
  text: Which marketing campaign brought in the most new customers?
- database: northwind
  kind: ambiguous
  text: How many key accounts do we have?
- database: northwind
  stripped: true
  kind: ambiguous
  text: List the names of the slow movers.
- database: chinook
  stripped: true
  kind: ambiguous
  text: How many loyal customers are there in Canada?
- database: chinook
  kind: ambiguous
  text: What are the titles of our hit albums?
- database: concert_singer
  kind: plain
  spider: 6
- database: concert_singer
  stripped: true
  kind: plain
  spider: 12
- database: concert_singer
  stripped: true
  kind: plain
  spider: 17
- database: concert_singer
  stripped: true
  kind: plain
  spider: 28
- database: concert_singer
  stripped: true
  kind: plain
  spider: 31
- database: concert_singer
  stripped: true
  kind: plain
  spider: 33
- database: concert_singer
  kind: plain
  spider: 41
- database: employee_hire_evaluation
  stripped: true
  kind: plain
  spider: 265
- database: employee_hire_evaluation
  kind: plain
  spider: 269
- database: employee_hire_evaluation
  kind: plain
  spider: 271
- database: employee_hire_evaluation
  kind: plain
  spider: 275
- database: employee_hire_evaluation
  stripped: true
  kind: plain
  spider: 277
- database: employee_hire_evaluation
  kind: plain
  spider: 279
- database: employee_hire_evaluation
  kind: plain
  spider: 281
- database: employee_hire_evaluation
  kind: plain
  spider: 289
- database: employee_hire_evaluation
  stripped: true
  kind: plain
  spider: 295
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 307
- database: cre_Doc_Template_Mgt
  kind: plain
  spider: 313
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 321
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 329
- database: cre_Doc_Template_Mgt
  kind: plain
  spider: 339
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 349
- database: cre_Doc_Template_Mgt
  stripped: true
  kind: plain
  spider: 357
- database: cre_Doc_Template_Mgt
  kind: plain
  spider: 373
- database: world_1
  stripped: true
  kind: plain
  spider: 726
- database: world_1
  stripped: true
  kind: plain
  spider: 732
- database: world_1
  kind: plain
  spider: 734
- database: world_1
  kind: plain
  spider: 748
- database: world_1
  stripped: true
  kind: plain
  spider: 762
- database: dog_kennels
  kind: plain
  spider: 918
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 946
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 956
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 962
- database: dog_kennels
  kind: plain
  spider: 979
- database: dog_kennels
  stripped: true
  kind: plain
  spider: 984
- database: dog_kennels
  kind: plain
  spider: 990
