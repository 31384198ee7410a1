# Where the guard and the labels differ. Each is a part of the SQL, with the reason.
refused though right:
  SUM(kg * km): A measure times a column that is none could as well be an amount times a weight.
  kg / 1000.0 * km: The same.
  GROUP BY stop_no: A number within a parent is taken for an id, not for a position.
  max(credit) AS credit: For the desk, the join drops visits of hidden pets, which this sum does not need.
passed though wrong:
  GROUP BY depot, charge: Grouping by a column that is no measure may be meant to drop what rows repeat.
  HAVING MAX(left_at): Totals of all time, for groups that the window picks, may be meant.
