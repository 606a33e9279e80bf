"""The catalogue's data sets in their documented layouts, with a few rows each, and a model that knows the answers."""

import io
import itertools
import tarfile
import zipfile

from tests.data.pictures import b64, parquet, picture

ARCHIVES, LABELS = "chaofengc/IQA-PyTorch-Datasets", "chaofengc/IQA-PyTorch-Datasets-metainfo"
GENAI = "TIGER-Lab/GenAI-Bench"
VERDICTS = {"leftvote": "A>B", "rightvote": "B>A", "tievote": "A=B=Good", "bothbad_vote": "A=B=Bad"}


def packed(files, kind="tgz"):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w:gz" if kind == "tgz" else "w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class Catalogue:
    """Publishes every data set on the Hub. `answer` is right about each row, by the images that it is shown."""

    def __init__(self, hub, rows=6):
        self.replies, self.rows, self._seeds = {}, range(rows), itertools.count()
        for name, files in (self._questions() | self._pairs() | self._ratings()).items():
            hub.publish(name, files)

    def answer(self, asked):
        return self.replies[tuple(asked.images)]

    def shown(self, reply, count=1):
        images = [picture(next(self._seeds), "PNG", 8) for _ in range(count)]
        self.replies[tuple(images)] = reply
        return [{"bytes": data, "path": None} for data in images]

    def _questions(self):
        def rows(*columns, **groups):
            return [
                dict(zip(columns, self.shown("ABC"[n % 3], len(columns)), strict=True))
                | {"id": n, "question": "How sharp is it?", "option0": "Very", "option1": "A little"}
                | {"option2": "Not at all", "option3": "N/A", "correct_choice": "ABC"[n % 3]}
                | {name: values[n % len(values)] for name, values in groups.items()}
                for n in self.rows
            ]

        def splits(rows):
            return {"data/dev-00000-of-00001.parquet": parquet(rows), "data/test-00000-of-00001.parquet": b"unread"}

        codes = {"question_type": range(3), "question_concern": range(4)}
        kinds = ["part1 -> bag_of_words -> attribute", "part2 -> technical"]
        lines = (
            f"{n}\tCalm?\tYes\tNo\t\t\tB\t{b64(self.shown('B')[0]['bytes'])}\tAes{'PEA'[n % 3]}" for n in self.rows
        )
        tsv = "\n".join(["index\tquestion\tA\tB\tC\tD\tanswer\timage\tcategory", *lines])
        return {
            "q-future/Q-Bench-HF": splits(rows("image", **codes)),
            "q-future/Q-Bench2-HF": splits(rows("image1", "image2", **codes)),
            "q-future/A-Bench-HF": splits(rows("image", category=kinds)),
            "VLMEval/AesBench": {"AesBench_VAL.tsv": tsv, "AesBench_TEST.tsv": "unread"},
        }

    def _pairs(self):
        made, edited, t2i, edit = [], [], [], []
        for n, (vote, verdict) in zip(self.rows, itertools.cycle(VERDICTS.items())):
            left, right = self.shown(f"I looked. [[{verdict}]]", 2)
            made.append({"prompt": f"cat {n}", "left_image": left, "right_image": right, "vote_type": vote})
            source, left, right = self.shown(f"[[{verdict}]]", 3)
            edited.append(
                {"source_prompt": "a cat", "target_prompt": "a dog", "instruct_prompt": f"swap {n}", "vote_type": vote}
                | {"source_image": source, "left_output_image": left, "right_output_image": right}
            )
            t2i.append(self._preference(n, sources=0, in_a=1))
            edit.append(self._preference(n, sources=1 + n % 2, in_a=2 if n == 0 else 1))
        return {
            GENAI: {
                "image_generation/test_v1-00000-of-00001.parquet": parquet(made),
                "image_generation/test-00000-of-00001.parquet": b"unread",
                "image_edition/test_v1-00000-of-00001.parquet": parquet(edited),
            },
            "rl-research/multimodal-rewardbench-2": {
                "t2i/test-00000-of-00001.parquet": parquet(t2i),
                "edit/test-00000-of-00001.parquet": parquet(edit),
                "reasoning/test-00000-of-00001.parquet": b"unread",
            },
        }

    def _preference(self, n, *, sources, in_a):
        images = self.shown(f"Final answer: {'AB'[n % 2]}", sources + in_a + 1)
        given, a, b = images[:sources], images[sources:-1], images[-1:]
        self.replies[tuple(cell["bytes"] for cell in given + b + a)] = f"Final answer: {'BA'[n % 2]}"
        return {
            "pair_id": str(n),
            "prompt_text": "".join(f"<image_{place}>" for place in range(sources)) + f"Make it {n}.",
            "prompt_images": given,
            "prompt_source": "ours",
            "response_a_images": a,
            "response_b_images": b,
            "chosen": "aB"[n % 2],
        }

    def _ratings(self):
        archives, labels = {}, {}

        def add(name, archive, header, line, path, *, first=()):
            archives[archive] = packed({path.format(n=n): self.shown(str(10 + n))[0]["bytes"] for n in self.rows})
            lines = (line.format(n=n, up=1 + n / 10, down=1 - n / 10, ref=n // 2) for n in self.rows)
            labels[f"meta_info_{name}Dataset.csv"] = "\n".join([header, *first, *lines])

        head = "img_name,mos,std"
        others = ["unasked.jpg,50,1,train"]
        line, path = "{n}.jpg,{up},1,test", "koniq10k/512x384/{n}.jpg"
        add("KonIQ10k", "koniq10k.tgz", f"{head},official_split", line, path, first=others)
        add("SPAQ", "spaq.tgz", "Image name,MOS,Brightness,Brightness", "{n}.jpg,{up},1,1", "SPAQ/TestImage/{n}.jpg")
        practice = [f"t{n}.bmp,50,1" for n in range(1, 8)]
        add("LIVEChallenge", "live_challenge.tgz", head, "{n}.JPG,{up},1", "LIVEC/Images/{n}.JPG", first=practice)
        head = "ref_name,dist_name"
        add("KADID10k", "kadid10k.tgz", f"{head},dmos,std", "I{ref}.png,{n}.png,{up},1", "kadid10k/images/{n}.png")
        add("LIVEIQA", "live.tgz", f"{head},mos", "{ref}.bmp,jp2k/{n}.bmp,{down}", "LIVEIQA_release2/jp2k/{n}.bmp")
        add(
            "CSIQ",
            "csiq.tgz",
            f"{head},dmos",
            "{ref}.png,1600.AWGN.{n}.png,{down}",
            "CSIQ/dst_imgs/awgn/1600.AWGN.{n}.png",
        )
        return {ARCHIVES: archives, LABELS: labels}
