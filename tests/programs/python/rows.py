"""Grows a list of small objects until it is killed."""


def parse(number):
    return {"id": number, "text": str(number) * 12}


def read_rows():
    rows = []
    while True:
        rows.append(parse(len(rows)))


read_rows()
