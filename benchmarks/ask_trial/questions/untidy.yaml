# Model-labelled, and worded as by someone who has not seen the stored values.
- database: battle_death
  stripped: true
  kind: period
  text: How many battles were fought in 1205 or 1206, in total?
  gold: SELECT count(*) FROM battle WHERE substr(date,-4) IN ('1205','1206')
- database: car_1
  stripped: true
  kind: plain
  text: What is the highest horsepower of any car?
  gold: SELECT max(CAST(Horsepower AS INTEGER)) FROM cars_data WHERE Horsepower<>'null'
- database: car_1
  kind: plain
  text: What is the average MPG of the eight-cylinder cars?
  gold: SELECT avg(MPG) FROM cars_data WHERE Cylinders=8 AND MPG<>'null'
- database: car_1
  stripped: true
  kind: plain
  text: For how many cars do we not know the horsepower?
  gold: SELECT count(*) FROM cars_data WHERE Horsepower='null'
- database: car_1
  kind: plain
  text: How many Volkswagen cars are in the data? I mean the brand, not the whole group.
  gold: SELECT count(*) FROM car_names WHERE trim(Model)='volkswagen'
- database: car_1
  stripped: true
  kind: plain
  text: How many car makers are based in the United States?
  gold: SELECT count(*) FROM car_makers m JOIN countries c ON c.CountryId=m.Country WHERE CountryName='usa'
- database: car_1
  kind: plain
  text: How many cars have more than 150 horsepower?
  gold: SELECT count(*) FROM cars_data WHERE CAST(Horsepower AS INTEGER)>150
- database: car_1
  kind: plain
  text: What is the lowest MPG of any car?
  gold: SELECT min(CAST(MPG AS REAL)) FROM cars_data WHERE MPG<>'null'
- database: chinook
  stripped: true
  kind: period
  text: How much have we billed to Edinburgh so far this year?
  gold: SELECT sum(Total) FROM Invoice WHERE trim(BillingCity)='Edinburgh' AND InvoiceDate LIKE '2025%'
- database: chinook
  kind: period
  text: How much did we bill to Montreal last quarter?
  gold: SELECT sum(Total) FROM Invoice WHERE BillingCity='Montréal' AND date(InvoiceDate) BETWEEN '2025-07-01'
    AND '2025-09-30'
- database: chinook
  stripped: true
  kind: period
  text: What did we bill to California last year, and what the year before?
  gold: SELECT sum(Total*(InvoiceDate LIKE '2024%')), sum(Total*(InvoiceDate LIKE '2023%')) FROM Invoice WHERE
    BillingState='CA'
- database: chinook
  stripped: true
  kind: plain
  text: How many hip-hop tracks have we sold?
  gold: SELECT sum(Quantity) FROM Invoice JOIN InvoiceLine l USING (InvoiceId) JOIN Track t USING (TrackId)
    JOIN Genre g USING (GenreId) WHERE g.Name='Hip Hop/Rap'
- database: chinook
  kind: plain
  text: How much have our customers in Sydney spent in all?
  gold: SELECT sum(Total) FROM Invoice JOIN Customer USING (CustomerId) WHERE City='Sidney'
- database: chinook
  stripped: true
  kind: plain
  text: How many songs are on the 90s Music playlist?
  gold: SELECT count(*) FROM PlaylistTrack JOIN Playlist USING (PlaylistId) WHERE Name='90’s Music'
- database: chinook
  kind: plain
  text: How many different tracks are listed under the playlist name TV Shows?
  gold: SELECT count(DISTINCT TrackId) FROM PlaylistTrack JOIN Playlist USING (PlaylistId) WHERE Name='TV Shows'
- database: chinook
  stripped: true
  kind: plain
  text: How many tracks do we carry on albums by Motley Crue?
  gold: SELECT count(*) FROM Track JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE a.Name='Mötley
    Crüe'
- database: chinook
  kind: plain
  text: How much has Luis Goncalves spent with us?
  gold: SELECT sum(Total) FROM Invoice JOIN Customer USING (CustomerId) WHERE LastName='Gonçalves'
- database: dog_kennels
  stripped: true
  kind: period
  text: What did the treatments given by our veterinarians cost in total so far this month?
  gold: SELECT sum(cost_of_treatment) FROM Treatments JOIN Professionals USING (professional_id) WHERE role_code='Veterenarian'
    AND date_of_treatment LIKE '2018-03%'
- database: dog_kennels
  kind: period
  text: What did physical exams cost in total in the past 14 days, counting today?
  gold: SELECT sum(cost_of_treatment) FROM Treatments WHERE treatment_type_code='EXAM' AND date(date_of_treatment)
    BETWEEN '2018-03-12' AND '2018-03-25'
- database: dog_kennels
  stripped: true
  kind: period
  text: How many abandoned dogs arrived last year?
  gold: SELECT count(*) FROM Dogs WHERE abandoned_yn='1' AND date_arrived LIKE '2017%'
- database: dog_kennels
  stripped: true
  kind: plain
  text: How many of our owners live in North or South Dakota?
  gold: SELECT count(*) FROM Owners WHERE state IN ('NorthDakota','SouthDakota')
- database: dog_kennels
  kind: plain
  text: What is the email address of the owner who lives in New York State?
  gold: SELECT email_address FROM Owners WHERE state='NewYork'
- database: flight_2
  stripped: true
  kind: plain
  text: How many flights leave from the airports of any city called Aberdeen, in total?
  gold: SELECT count(*) FROM flights f JOIN airports a ON a.AirportCode=trim(f.SourceAirport) WHERE trim(City)='Aberdeen'
- database: flight_2
  kind: plain
  text: How many flights land at ABQ?
  gold: SELECT count(*) FROM flights WHERE trim(DestAirport)='ABQ'
- database: flight_2
  stripped: true
  kind: plain
  text: How many flights does JetBlue operate?
  gold: SELECT count(*) FROM flights f JOIN airlines l ON l.uid=f.Airline WHERE l.Airline='JetBlue Airways'
- database: flight_2
  kind: plain
  text: How many airports do we list in Anchorage?
  gold: SELECT count(*) FROM airports WHERE trim(City)='Anchorage'
- database: flight_2
  stripped: true
  kind: plain
  text: How many flights arrive at Albany International?
  gold: SELECT count(*) FROM flights f JOIN airports a ON a.AirportCode=trim(f.DestAirport) WHERE trim(AirportName)='Albany
    International'
- database: northwind
  stripped: true
  kind: period
  text: How many orders placed last quarter were for delivery to Munich?
  gold: SELECT count(*) FROM Orders WHERE ShipCity='München' AND date(OrderDate) BETWEEN '1998-01-01' AND '1998-03-31'
- database: northwind
  kind: period
  text: What was our revenue after discounts from Save-A-Lot on orders placed last month?
  gold: SELECT sum(d.UnitPrice*d.Quantity*(1-d.Discount)) FROM Orders o JOIN "Order Details" d USING (OrderID)
    WHERE CustomerID='SAVEA' AND OrderDate LIKE '1998-04%'
- database: northwind
  stripped: true
  kind: period
  text: How many units of products from our Swedish suppliers were ordered last year?
  gold: SELECT sum(Quantity) FROM Orders o JOIN "Order Details" d USING (OrderID) JOIN Products USING (ProductID)
    JOIN Suppliers s USING (SupplierID) WHERE trim(s.Country)='Sweden' AND OrderDate LIKE '1997%'
- database: northwind
  kind: period
  text: How many orders for delivery to the United States were placed in each of the last three full months,
    earliest first?
  gold: SELECT count(*) FROM Orders WHERE ShipCountry='USA' AND date(OrderDate) BETWEEN '1998-02-01' AND '1998-04-30'
    GROUP BY substr(OrderDate,1,7) ORDER BY min(OrderDate)
  ordered: true
- database: northwind
  kind: period
  text: What is the total freight on orders placed so far this year for delivery to Copenhagen?
  gold: SELECT sum(Freight) FROM Orders WHERE ShipCity='Kobenhavn' AND OrderDate LIKE '1998%'
- database: northwind
  stripped: true
  kind: plain
  text: How many customers do we have in Mexico City?
  gold: SELECT count(*) FROM Customers WHERE City='México D.F.'
- database: northwind
  stripped: true
  kind: plain
  text: How many orders has Mere Paillarde placed?
  gold: SELECT count(*) FROM Orders JOIN Customers USING (CustomerID) WHERE CompanyName='Mère Paillarde'
- database: northwind
  kind: plain
  text: How many orders were taken by our VP of Sales?
  gold: SELECT count(*) FROM Orders JOIN Employees USING (EmployeeID) WHERE Title='Vice President, Sales'
- database: northwind
  stripped: true
  kind: plain
  text: How many products in the meat and poultry category have been discontinued?
  gold: SELECT count(*) FROM Products JOIN Categories USING (CategoryID) WHERE CategoryName='Meat/Poultry'
    AND Discontinued='1'
- database: online-retail
  kind: period
  text: What were our sales to Ireland last week, Monday to Sunday, net of returns?
  gold: SELECT sum(Quantity*UnitPrice) FROM online_retail WHERE Country='EIRE' AND date(InvoiceDate) BETWEEN
    '2010-12-13' AND '2010-12-19'
- database: online-retail
  kind: period
  text: How many different UK customers had an invoice or a credit note yesterday? Count only those with a
    customer number.
  gold: SELECT count(DISTINCT CustomerID) FROM online_retail WHERE Country='United Kingdom' AND date(InvoiceDate)='2010-12-23'
- database: online-retail
  kind: period
  text: Net of returns, how many units of the Spaceboy lunch box did we sell in the 10 days before today?
  gold: SELECT sum(Quantity) FROM online_retail WHERE StockCode='22629' AND date(InvoiceDate) BETWEEN '2010-12-14'
    AND '2010-12-23'
- database: online-retail
  kind: period
  text: How many units of stock code 85123A went out in the first seven days of this month, net of returns?
  gold: SELECT sum(Quantity) FROM online_retail WHERE upper(StockCode)='85123A' AND date(InvoiceDate) BETWEEN
    '2010-12-01' AND '2010-12-07'
- database: online-retail
  kind: plain
  text: What is the net value of everything we invoiced to Holland?
  gold: SELECT sum(Quantity*UnitPrice) FROM online_retail WHERE Country='Netherlands'
- database: online-retail
  kind: plain
  text: How much money has the red Bakelite alarm clock brought in, net of returns?
  gold: SELECT sum(Quantity*UnitPrice) FROM online_retail WHERE StockCode='22727'
- database: online-retail
  kind: plain
  text: How many units of the wicker star have we sold, net of returns?
  gold: SELECT sum(Quantity) FROM online_retail WHERE StockCode='22694'
- database: superhero
  stripped: true
  kind: plain
  text: How tall, in centimetres, is the shortest Marvel character whose height we know?
  gold: SELECT min(height_cm) FROM superhero s JOIN publisher p ON p.id=s.publisher_id WHERE publisher_name='Marvel
    Comics' AND height_cm>0
- database: superhero
  kind: plain
  text: For how many characters do we not have a full name?
  gold: SELECT count(*) FROM superhero WHERE full_name IS NULL OR full_name IN ('-','')
- database: superhero
  stripped: true
  kind: plain
  text: How many of the DC characters are villains?
  gold: SELECT count(*) FROM superhero s JOIN publisher p ON p.id=s.publisher_id JOIN alignment a ON a.id=s.alignment_id
    WHERE publisher_name='DC Comics' AND alignment='Bad'
- database: superhero
  stripped: true
  kind: plain
  text: How many powers does Spiderman have?
  gold: SELECT count(DISTINCT power_id) FROM hero_power JOIN superhero s ON s.id=hero_id WHERE superhero_name='Spider-Man'
- database: superhero
  kind: plain
  text: How many characters have gray eyes?
  gold: SELECT count(*) FROM superhero s JOIN colour c ON c.id=s.eye_colour_id WHERE colour='Grey'
- database: superhero
  stripped: true
  kind: plain
  text: How many characters are known to weigh less than 50 kilos?
  gold: SELECT count(*) FROM superhero WHERE weight_kg>0 AND weight_kg<50
- database: tvshow
  stripped: true
  kind: period
  text: How many cartoons first aired last month?
  gold: SELECT count(*) FROM Cartoon WHERE Original_air_date LIKE 'February%2009'
- database: tvshow
  kind: period
  text: How many cartoons first aired last year, and how many so far this year?
  gold: SELECT sum(Original_air_date LIKE '%2008'), sum(Original_air_date LIKE '%2009') FROM Cartoon
- database: tvshow
  stripped: true
  kind: period
  text: What are the titles of the cartoons that first aired in the past 14 days?
  gold: SELECT Title FROM Cartoon WHERE Original_air_date LIKE 'February%2009' AND CAST(substr(Original_air_date,9)
    AS INTEGER)>=18
- database: tvshow
  kind: period
  text: What was the average audience, in millions, of the TV series episodes that aired in the fourth quarter
    of 2007?
  gold: SELECT avg(Viewers_m) FROM TV_series WHERE Air_Date LIKE 'October%2007' OR Air_Date LIKE 'November%2007'
    OR Air_Date LIKE 'December%2007'
- database: tvshow
  stripped: true
  kind: plain
  text: How many channels in the UK broadcast in widescreen?
  gold: SELECT count(*) FROM TV_Channel WHERE Country='United Kingdom' AND Pixel_aspect_ratio_PAR LIKE '%16:9%'
- database: tvshow
  kind: plain
  text: What is the title of the cartoon that first aired most recently?
  gold: SELECT Title FROM Cartoon WHERE Original_air_date LIKE 'February%2009' ORDER BY CAST(substr(Original_air_date,9)
    AS INTEGER) DESC LIMIT 1
- database: world_1
  stripped: true
  kind: plain
  text: How many cities in Russia have over a million people?
  gold: SELECT count(*) FROM city c JOIN country k ON k.Code=c.CountryCode WHERE k.Name='Russian Federation'
    AND c.Population>1000000
- database: world_1
  kind: plain
  text: What is the population of Mumbai?
  gold: SELECT Population FROM city WHERE Name='Mumbai (Bombay)'
- database: world_1
  kind: plain
  text: How many countries and territories have Queen Elizabeth II as head of state?
  gold: SELECT count(*) FROM country WHERE HeadOfState='Elisabeth II'
- database: world_1
  stripped: true
  kind: plain
  text: In how many countries is French an official language?
  gold: SELECT count(*) FROM countrylanguage WHERE Language='French' AND IsOfficial='T'
- database: world_1
  stripped: true
  kind: plain
  text: What is the population of Valencia, Spain?
  gold: SELECT c.Population FROM city c JOIN country k ON k.Code=c.CountryCode WHERE k.Name='Spain' AND c.Name='Valencia'
