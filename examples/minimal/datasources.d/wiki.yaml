# Merges each chunk into segments of up to 5,000,000 rows, but leaves the newest day alone.
dataSource: wiki
