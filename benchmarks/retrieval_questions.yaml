# Model-labelled questions on schemas of Spider's training set (Yu et al., 2018), each with the tables that it needs.
# They use a business's words more than the columns' names, and were written before any ranking of them was seen.

# Never set a constant by these.
held_out:
  local_govt_in_alabama:
    How many people took part in each council event?: Participants_in_Events
    Which kind of service draws the most participants to its events?: Services Events Participants_in_Events
    List the organizers who have never attended an event.: Participants Participants_in_Events
  cre_Doc_Control_Systems:
    Which courier has carried the most documents?: Ref_Shipping_Agents Documents
    Who on the staff has been circulated a copy of a draft, and what is their job?: Employees Circulation_History Roles
    To which addresses did we post paperwork last March?: Documents_Mailed Addresses
    How many drafts does an overdue document go through on average?: Documents Document_Drafts
  school_bus:
    Which schools are served by a part-time bus driver?: school school_bus
    What is the home town of our longest-serving driver?: driver school_bus
    Are any drivers not assigned to a school?: driver school_bus
  insurance_fnol:
    How much have we paid out on claims for each type of policy?: Settlements Claims First_Notification_of_Loss Available_Policies
    Which policyholders have reported a loss more than once?: Customers First_Notification_of_Loss
    Name the clients who closed a policy within a year of opening it.: Customers Customers_Policies
  station_weather:
    Which trains call at a station where it rains on Mondays?: train route weekly_weather
    What is the windiest station, and which council is it under?: station weekly_weather
    How many stops does each train make?: train route
  device:
    Which stores carry Android handsets?: device shop stock
    How many units does each shop have on hand?: shop stock
    Which mobile carrier has the most phone models?: device
  coffee_shop:
    Which black card holders spent the most during happy hours?: member happy_hour_member
    Where is the best-rated cafe that ran a happy hour in May?: shop happy_hour
    What is the average age of members at each loyalty level?: member
  customers_and_products_contacts:
    Which clients have lived in more than one city?: Customers Customer_Address_History Addresses
    What is our revenue by type of product, from quantities ordered and prices?: Order_Items Products
    Give the phone number of the contact person for each customer with a cancelled order.: Contacts Customer_Orders
  aircraft:
    Who is the youngest pilot to have won a race?: pilot match
    Which helicopters operate from the busiest airport?: aircraft airport airport_aircraft
    Which airport handles the most cargo?: airport
  activity_1:
    Which professors go canoeing?: Faculty Faculty_Participates_in Activity
    What is the most popular extracurricular activity among female students?: Activity Participates_in Student
    How many advisees does each faculty member have?: Faculty Student
  performance_attendance:
    Which performance had the biggest audience, and who hosted it?: performance
    Which violinists played at performances in Boston?: member member_attendance performance
    How many pieces did members of each nationality play?: member member_attendance
  club_1:
    Who is the president of the tennis club?: Student Club Member_of_club
    Which campus societies have no members?: Club Member_of_club
    What is the average age of the students in each club?: Student Club Member_of_club
  student_assessment:
    Which students signed up for statistics but never showed up?: Courses Student_Course_Registrations Student_Course_Attendance
    Give the mobile numbers of candidates who failed their assessment.: People Candidate_Assessments
    In which cities do the people registered for courses live?: Addresses People_Addresses Student_Course_Registrations
  cre_Doc_Tracking_DB:
    Who signed off on the shredding of each document?: Documents_to_be_Destroyed Employees
    Where is each of our stored documents kept at present?: All_Documents Document_Locations Ref_Locations
    How many proofreaders do we employ?: Employees Roles
  local_govt_and_lot:
    Which tenants moved out of a flat last year?: Residents Properties
    How long do residents wait between requesting a service and getting it, by providing organization?: Residents_Services Services Organizations
    Where was each thing last seen, and what was its status?: Timed_Locations_of_Things Timed_Status_of_Things
  train_station:
    Which railway station has the most platforms?: station
    Which trains stop in London?: station train train_station
    Rank the stations by footfall and give the number of trains through each.: station train_station
  theme_gallery:
    How much did each exhibition take in ticket sales?: exhibition exhibition_record
    Which painter's shows drew the most visitors?: artist exhibition exhibition_record
    Which artists have never exhibited?: artist exhibition
  assets_maintenance:
    Which equipment breaks down most often, and who supplied it?: Assets Fault_Log Third_Party_Companies
    Which engineers have the skills to fix a given part fault?: Maintenance_Engineers Engineer_Skills Skills_Required_To_Fix
    Which vendors' maintenance agreements expire this year?: Third_Party_Companies Maintenance_Contracts
    How long does an engineer's call-out last on average?: Engineer_Visits
  company_1:
    How many hours were booked to each project?: works_on project
    Which department managers have children?: department employee dependent
    What is the payroll of the departments located in Houston?: employee dept_locations
  tracking_share_transactions:
    Which investor traded the most shares?: Investors Transactions
    What is the total value of the trades in each lot?: Transactions Transactions_Lots
    Describe each kind of transaction and its average amount.: Ref_Transaction_Types Transactions
  store_1:
    Which band has earned us the most money on invoices?: artists albums tracks invoice_lines
    Which support agent looks after the biggest spenders?: employees customers invoices
    How many jazz songs are on each playlist?: genres tracks playlist_tracks playlists
    What is the longest song in each media format?: tracks media_types
  customers_campaigns_ecommerce:
    Which direct mail campaign got the best response?: Mailshot_Campaigns Mailshot_Customers
    How long does delivery take with each shipping method?: Customer_Orders
    Which customers are billed at a warehouse premises?: Customers Customer_Addresses Premises
  allergy_1:
    How many students are allergic to some food?: Allergy_Type Has_Allergy
    Name the women who cannot have milk because of an allergy.: Student Has_Allergy
    Which allergen is the commonest in each major?: Student Has_Allergy
  storm_record:
    Which hurricane was the deadliest?: storm
    Which areas were hit by the costliest storm?: storm region affected_region
    How many towns were affected in each region?: region affected_region
  solvency_ii:
    Which counterparties took part in events that led to an agreement?: Parties Parties_in_Events Agreements
    What is the price of the products involved in events on each channel?: Products Products_in_Events Events
    How many assets are tied to each type of event?: Assets_in_Events Events
  manufacturer:
    Who makes the most expensive piece of furniture?: manufacturer furniture_manufacte
    Which makers have more plants than shops?: manufacturer
    Which furniture has more than ten components and is made by nobody?: furniture furniture_manufacte
  academic:
    Which researchers at Stanford have the most cited papers?: author organization writes publication
    How many articles did each journal publish in 2010?: journal publication
    Which keywords turn up most in papers at the VLDB conference?: keyword publication_keyword publication conference
    Which authors work in the field of databases?: author domain_author domain
  company_employee:
    Which colleges did the people employed in banking graduate from?: people company employment
    Which firm is the most profitable in each industry?: company
    Who has worked longest for a company headquartered in the USA?: people company employment
  insurance_policies:
    What share of the amount claimed do we settle, by type of policy?: Claims Customer_Policies
    How much of our settlements was paid by Visa?: Payments
    Which insured customers have never filed a claim?: Customers Customer_Policies Claims
  machine_repair:
    Which mechanic has been given the most repair jobs?: technician repair_assignment
    Which machine series needs fixing most often?: machine repair_assignment
    List the repairs handled by technicians over 40, with their notes.: repair technician repair_assignment
  news_report:
    Which reporter covered the most events?: journalist news_report
    At which venues did English journalists report?: event journalist news_report
    Which events got no press coverage?: event news_report
  decoration_competition:
    Which college's entrant came first in a decorating round?: college member round
    What decoration themes did the Canadian members choose?: member round
    Who leads the college with the most members?: college member
  company_office:
    Which firms have offices in the tallest skyscraper?: buildings Companies Office_locations
    Which buildings have no corporate tenants?: buildings Office_locations
    How many floors do the buildings in Mexico City have on average?: buildings
  tracking_orders:
    What are the tracking numbers of the parcels sent to Jeramie?: Customers Orders Shipments
    Which products have been ordered but not yet shipped?: Products Order_Items Shipment_Items
    How many shipments were billed on each invoice?: Invoices Shipments
  medicine_enzyme_interaction:
    Which drugs inhibit ALA synthase?: medicine enzyme medicine_enzyme_interaction
    What are the brand names of the drugs that the FDA has not cleared?: medicine
    On which chromosomes are the enzymes that no medicine acts on?: enzyme medicine_enzyme_interaction
  match_season:
    Which team drafted the most defenders?: team match_season
    What language is spoken in the home country of each first draft pick?: country match_season
    Give the singles record of the players of Ryley Goldner's team.: player team
  tracking_software_problems:
    Which product has the most open bugs?: Product Problems
    Who reported the issues that took longest to close?: Staff Problems
    How many log entries fall in each category of problem, with its description?: Problem_Log Problem_Category_Codes
  farm:
    Which farm keeps the most livestock?: farm
    Which town hosted the most farming contests?: city farm_competition
    How many cows did the winner of each competition have?: farm competition_record
  twitter_1:
    Who posts the most tweets?: tweets user_profiles
    Which accounts follow Mary?: follows user_profiles
    Give the email addresses of users with over a thousand followers who never posted.: user_profiles tweets
  wedding:
    Which church has held the most marriages?: church wedding
    How old were the bride and groom at each wedding?: people wedding
    Which men have never married?: people wedding

tuning:
  school_finance:
    Which benefactor gave the most to schools in Wabash county?: School endowment
    Which schools spent more than they had planned in 2003?: School budget
    What is the mascot of the school with the most pupils?: School
  customer_complaints:
    Which product lines get the most grievances from buyers?: Products Complaints
    Which employee has handled the fewest complaints?: Staff Complaints
    In which towns do the people who complained live?: Customers Complaints
  sports_competition:
    Which club has won the most medals?: club club_rank
    Who is the top try scorer of each club?: club player
    What were the scores in friendlies played in Italy?: competition competition_result
  csu_1:
    Which campus charged the highest tuition in 2002?: Campuses csu_fees
    How many diplomas did each university in Los Angeles county award?: Campuses degrees
    What is the ratio of enrolled students to faculty at each campus?: Campuses enrollments faculty
  journal_committee:
    Which editors sat on the board of the best-selling magazine issue?: journal editor journal_committee
    Which editors do photo work?: editor journal_committee
  local_govt_mdm:
    Which citizens have both parking tickets and unpaid rent?: CMI_Cross_References Parking_Fines Rent_Arrears
    How many registered voters also pay council tax?: Electoral_Register Council_Tax
  school_player:
    What are the team colours of the Catholic boarding schools?: school school_details
    Which school has produced the most pitchers?: school player
  icfp_1:
    Which Japanese institutions have published the most papers?: Inst Authorship
    Who is the lead author of "Binders Unbound"?: Authors Authorship Papers
  e_government:
    Which application forms are most often left unfinished?: Forms Party_Forms
    Who is the current contact at the oldest organization?: Individuals Organizations Organization_Contact_Individuals
    Which public services do parties book most?: Services Party_Services
  customers_and_invoices:
    Which account holders have had the most refunds?: Customers Accounts Financial_Transactions
    How much VAT is due on each category of the goods that we invoiced?: Product_Categories Products Invoice_Line_Items
  formula_1:
    Who had the quickest pit stop at the Monaco Grand Prix?: drivers pitStops races
    Which racing team has taken the most pole positions?: constructors qualifying
    Which tracks in Italy have held the most races?: circuits races
  music_2:
    Who plays the drums on most songs?: Band Instruments
    Which songs are on the records released by Universal?: Songs Albums Tracklists
    Who sings lead most often?: Band Vocals
  culture_company:
    Which film made the most at the box office relative to its budget?: movie
    Which companies run a book club with a title published by Alyson?: book_club culture_company
  college_1:
    Which lecturers with a doctorate teach accounting classes?: PROFESSOR EMPLOYEE CLASS COURSE
    What is the grade point average of the students in each department?: STUDENT DEPARTMENT
  entertainment_awards:
    Which works were shortlisted at the festival with the biggest crowd?: festival_detail artwork nomination
    Who chaired each festival in 2007?: festival_detail
  party_people:
    Which politicians have run the most party events?: member party_events
    Which ministers served in each region, and for how long?: party region
  city_record:
    Which host city is warmest in July?: city temperature hosting_city
    Which is the richest city never to have hosted a game?: city hosting_city
  tracking_grants_for_research:
    Which kind of organisation has received the most funding?: Grants Organisations Organisation_Types
    Which projects ended in a patent, and who led them?: Project_Outcomes Project_Staff
  program_share:
    Which TV shows air in the morning, and on which channel?: program channel broadcast
    Who owns the channel with the best ratings?: channel
  architecture:
    Who designed the longest bridge?: architect bridge
    Which windmills were built by Canadians?: architect mill
  small_bank_1:
    Who has the most money across savings and current accounts?: ACCOUNTS SAVINGS CHECKING
    Whose savings are below average?: ACCOUNTS SAVINGS
  geo:
    Which rivers run through the states next to Texas?: river border_info
    What is the tallest peak in the most populous state?: mountain state
  phone_1:
    Which handset makers use a chipset with Bluetooth?: chip_model phone
    What is the display resolution of each Nokia phone?: screen_mode phone
  loan_1:
    Which branch has lent the most in mortgages?: bank loan
    Which borrowers have a poor credit rating?: customer loan
  products_for_hire:
    Which rental items come back late most often?: Products_for_Hire Products_Booked
    Which customers with a voucher still owe money on a booking?: Customers Discount_Coupons Payments
  insurance_and_eClaims:
    Which handlers have processed the most disputed claims?: Staff Claims_Processing
    Who holds the policy with the largest claim?: Customers Policies Claim_Headers
  cre_Theme_park:
    Which sights get the most tourists?: Tourist_Attractions Visits
    Which five-star hotels take dogs?: Hotels Ref_Hotel_Star_Ratings
  music_4:
    Which singer's song stayed at number one the longest?: artist volume
    Which songs won an award at a music festival?: volume music_festival
  college_3:
    Which students have a minor in the history department?: Student Minor_in Department
    What is the mean grade point in each course?: Course Enrolled_in Gradeconversion
