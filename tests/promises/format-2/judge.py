from pathlib import Path


def shade(request):
    value = request.images[0].getpixel((8, 8))[0]
    with Path("calls.txt").open("a", encoding="utf-8") as calls:
        print(value, file=calls)
    return value
