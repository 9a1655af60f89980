-- A lending library. All of it is invented and model-written, as are the questions beside it.
CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT, country TEXT, born INTEGER);
CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER, genre TEXT, year INTEGER, pages INTEGER, price REAL);
CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT, city TEXT, age INTEGER);
CREATE TABLE loans (book_id INTEGER, member_id INTEGER, days INTEGER);

INSERT INTO authors VALUES
  (1, 'Mira Okafor', 'Nigeria', 1961), (2, 'Jonas Veld', 'Norway', 1948), (3, 'Ines Prado', 'Chile', 1975),
  (4, 'Kenji Arai', 'Japan', 1983), (5, 'Liv Strand', 'Norway', 1990), (6, 'Tomas Rey', 'Chile', 1939),
  (7, 'Hana Mori', 'Japan', 1957), (8, 'Ola Brekke', 'Norway', 1969), (9, 'Asha Rao', 'India', 1994);

INSERT INTO books VALUES
  (1, 'Salt Roads', 1, 'history', 1998, 412, 18.5), (2, 'The Glass Fjord', 2, 'crime', 1985, 288, 9.0),
  (3, 'Night Ferry', 2, 'crime', 1991, 305, 11.25), (4, 'Copper Sky', 3, 'poetry', 2004, 96, 14.0),
  (5, 'Paper Tides', 4, 'science', 2015, 350, 27.0), (6, 'Small Orbits', 4, 'science', 2019, 198, 22.5),
  (7, 'Winter Ledger', 5, 'crime', 2021, 440, 19.75), (8, 'Dry River', 6, 'history', 1972, 620, 31.0),
  (9, 'Moss and Stone', 7, 'poetry', 1988, 74, 7.5), (10, 'The Ninth Lamp', 2, 'crime', 2004, 264, 12.0),
  (11, 'Harbour Songs', 1, 'poetry', 2010, 120, 10.5), (12, 'Cold Engines', 8, 'science', 2001, 530, 35.0),
  (13, 'A Map of Rain', 3, 'travel', 2012, 232, 16.0), (14, 'The Long Quay', 2, 'history', 2015, 376, 24.0),
  (15, 'Red Thread', 7, 'crime', 1995, 181, 8.25), (16, 'Tin Compass', 3, 'crime', 2018, 322, 15.5);

INSERT INTO members VALUES
  (1, 'Ada', 'Leeds', 34), (2, 'Bram', 'York', 17), (3, 'Cleo', 'Leeds', 62), (4, 'Dev', 'Bath', 45),
  (5, 'Elif', 'York', 28), (6, 'Finn', 'Leeds', 12), (7, 'Gita', 'Hull', 71), (8, 'Hugo', 'Bath', 23),
  (9, 'Iris', 'Leeds', 39), (10, 'Joel', 'York', 55), (11, 'Kaya', 'Derby', 19);

INSERT INTO loans VALUES
  (3, 1, 14), (5, 1, 21), (7, 1, 9), (12, 1, 35), (3, 2, 7), (6, 2, 12), (1, 3, 28), (8, 3, 42), (3, 3, 10),
  (5, 4, 18), (13, 4, 5), (4, 5, 3), (7, 5, 16), (3, 7, 25), (9, 7, 6), (10, 8, 11), (5, 9, 31), (14, 9, 20),
  (15, 10, 8);
