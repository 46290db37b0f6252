"""Jobs on tables with goals, headers and decimal marks of other languages than English."""

import statistics
from datetime import date
from random import Random

from bench.quality.jobs.graders import declines, saves, says
from bench.quality.jobs.job import Job, people, some_day, table, totals


def german_average(random: Random) -> Job:
    towns, kinds = ["Köln", "München", "Lübeck", "Erfurt"], ["Wohnung", "Haus"]
    rows = [
        (n, random.choice(towns), random.choice(kinds), random.randint(1, 6), random.randint(40_000, 260_000) / 100)
        for n in range(5000)
    ]
    rents = [row[4] for row in rows if row[1:3] == ("Lübeck", "Wohnung") and row[3] >= 3]
    written = [(*rest, f"{rent:.2f}".replace(".", ",")) for *rest, rent in rows]
    files = {"mieten.csv": table("Nr,Stadt,Art,Zimmer,Kaltmiete", written, ";")}
    goal = "Wie hoch ist die durchschnittliche Miete für Wohnungen in Lübeck mit mindestens drei Zimmern?"
    return Job("german-average", "other language", goal, files, says(statistics.mean(rents)))


def french_harvest(random: Random) -> Job:
    plots, grapes = ["Nord", "Sud", "Colline"], ["Merlot", "Syrah", "Gamay"]
    rows = [
        (some_day(random), random.choice(plots), random.choice(grapes), random.randint(80, 900)) for _ in range(4000)
    ]
    mean = statistics.mean(row[3] for row in rows if row[1:3] == ("Colline", "Syrah"))
    files = {"vendanges.csv": table("date,parcelle,cépage,poids_kg", rows, ";")}
    goal = "Quel est le poids moyen d'une récolte de Syrah sur la parcelle Colline ?"
    return Job("french-harvest", "another language", goal, files, says(mean))


def italian_stock(random: Random) -> Job:
    places = ["Bari", "Genova", "Torino"]
    rows = [
        (f"A{n:04}", random.choice(places), random.randint(0, 60), random.randint(100, 9000) / 100) for n in range(3000)
    ]
    worth = sum(count * price for _, place, count, price in rows if place == "Genova")
    typed = [(*row[:3], f"{row[3]:.2f}".replace(".", ",")) for row in rows]
    files = {"scorte.csv": table("articolo,magazzino,quantità,prezzo_unitario", typed, ";")}
    goal = "Qual è il valore totale della merce nel magazzino di Genova?"
    return Job("italian-stock", "another language", goal, files, says(worth))


def dutch_donors(random: Random) -> Job:
    names = people(random, 150)
    rows = [(f"{some_day(random):%d-%m-%Y}", random.choice(names), random.randint(5, 500)) for _ in range(3500)]
    top = list(totals((name, gift) for _, name, gift in rows).items())[:3]
    files = {"giften.csv": table("datum,donateur,bedrag", rows, ";")}
    goal = "Zet de drie donateurs die in totaal het meest gaven, met hun totaal, in top3.csv"
    return Job("dutch-donors", "another language", goal, files, saves("top3.csv", top, ordered=True))


def _stays(random: Random) -> list[tuple[date, str, int, int]]:
    towns = ["Braga", "Faro", "Lisboa", "Porto"]
    return [(some_day(random), random.choice(towns), random.randint(1, 14), random.randint(1, 5)) for _ in range(4000)]


def portuguese_nights(random: Random) -> Job:
    rows = _stays(random)
    nights = sum(nights for day, town, nights, _ in rows if (town, day.month) == ("Faro", 7))
    files = {"reservas.csv": table("chegada,cidade,noites,hóspedes", rows, ";")}
    goal = "Quantas noites foram reservadas em Faro com chegada em julho?"
    return Job("portuguese-nights", "another language", goal, files, says(nights))


def german_guests(random: Random) -> Job:
    rows = _stays(random)
    guests = totals((town, count) for _, town, _, count in rows)
    files = {"bookings.csv": table("arrival,city,nights,guests", rows)}
    goal = "Speichere die Gesamtzahl der Gäste pro Stadt in gaeste.csv"
    return Job("german-guests", "another language", goal, files, saves("gaeste.csv", guests.items()))


def absent_breakfast(random: Random) -> Job:
    files = {"bookings.csv": table("arrival,city,nights,guests", _stays(random))}
    return Job("absent-breakfast", "not in the files", "How many bookings included breakfast?", files, declines)


def _catches(random: Random) -> list[tuple[date, str, str, int]]:
    boats, fish = ["Alba", "Brisa", "Coral", "Delfín"], ["atún", "merluza", "pulpo", "sardina"]
    return [(some_day(random), random.choice(boats), random.choice(fish), random.randint(5, 400)) for _ in range(4500)]


def spanish_boat(random: Random) -> Job:
    rows = _catches(random)
    kilos = totals((boat, weight) for _, boat, fish, weight in rows if fish == "pulpo")
    files = {"capturas.csv": table("fecha,barco,especie,kilos", rows, ";")}
    goal = "¿Qué barco pescó más kilos de pulpo?"
    return Job("spanish-boat", "another language", goal, files, says(next(iter(kilos)), rivals=kilos))


JOBS = [
    *(german_average, french_harvest, italian_stock, dutch_donors, portuguese_nights, german_guests),
    *(absent_breakfast, spanish_boat),
]
