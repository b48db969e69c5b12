"""Tables joined to photos' paths. No photo is read, so the index is a stand-in held in memory."""

import csv
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval import OutfitError
from retrieval.catalogue.join import read_catalogue, relink, with_key
from retrieval.catalogue.lookup import Catalogue
from retrieval.progress import SILENT


class Shop:
    """Plays the store and its snapshot, whose files are the tables themselves."""

    def __init__(self, table, photos, key=None, product=None):
        self.names = photos.split() if isinstance(photos, str) else photos
        self.manifest = SimpleNamespace(catalogue=None, revision=0)
        self.photos = SimpleNamespace(rows=np.arange(len(self)))
        self.give(table, key, product)

    def give(self, table, key=None, product=None):
        given = with_key(read_catalogue(table, key, product), self.paths(), self)
        self.report = relink(self, given, SILENT)
        self.catalogue = Catalogue(self)

    def where(self, *conditions):
        allowed = self.catalogue.select(conditions).allowed
        return " ".join(name for name, passes in zip(self.names, allowed, strict=True) if passes)

    def column(self, name, *conditions):
        selection = self.catalogue.select(conditions)
        return [selection.fields(photo).get(name) for photo in range(len(self))]

    def products(self):
        return list(map(self.catalogue.select().product_id, range(len(self))))

    def paths(self):
        return [name if "//" in name else f"/p/{name}" for name in self.names]

    def __len__(self):
        return len(self.names)

    def snapshot(self):
        return self

    def change(self, catalogue):
        self.manifest.catalogue = catalogue

    def put_table(self, kind, table):
        return table

    def table(self, file):
        return file

    def intact(self, file):
        return True


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def keyed(keys, photos):
    shop = Shop({"key": keys, "row": list(range(len(keys)))}, photos, "key")
    return shop.column("row"), shop.report


PHOTOS = "men/1.jpg women/1.jpg men/Coat.JPG men/007.png men/x.jpg"


def test_rows_join_by_path_name_or_stem_in_any_case():
    rows, report = keyed(["007", "coat.jpg", "WOMEN\\1.jpg", "men/1", "7"], PHOTOS)
    assert rows == [3, 2, 1, 0, None]
    assert (report.photos_without_row, report.rows_without_photo) == (["/p/men/x.jpg"], ["7"])


def test_an_ambiguous_key_joins_nothing():
    rows, report = keyed(["1.jpg", "http://h/a/coat.jpg", "http://h/b/coat.jpg", "x"], PHOTOS)
    assert rows == [None, None, None, None, 3]
    assert report.ambiguous_keys == ["1.jpg", "http://h/a/coat.jpg", "http://h/b/coat.jpg"]


@pytest.mark.parametrize(
    ("keys", "photos", "rows"),
    [
        (["men/1.jpg", "women/x.jpg"], PHOTOS, [0, None, None, None, None]),
        (["a.jpg", "A.jpg"], "a.jpg A.jpg", [0, 1]),
        (["//cdn.example/coat.jpg?v=17", "https://example.com\uff1fid=1"], "coat.jpg", [0]),
        (["https://h/a%20b.jpg?v=1"], ["a b_2048x2048.jpeg", "a b_grande.jpg"], [0, 0]),
        (
            ["https://h/a.jpg, https://h/w_1,h_2/b.jpg|c.png;d.png"],
            "a.jpg b.jpg c.png d.png",
            [0] * 4,
        ),
        (['["a.jpg", "b.jpg"]', "c, red.jpg"], ["a.jpg", "b.jpg", "c, red.jpg"], [0, 0, 1]),
        (["A1"], "A1_front.jpg A1-2.jpg A1/1.jpg A1_vorne.jpg A10.jpg", [0, 0, 0, 0, None]),
        (["A1", "A1-2"], "A1.jpg A1-2.jpg A1-2_back.jpg A1_back.jpg A1-xl.jpg", [0, 1, 1, 0, None]),
        (["coat", "x.jpg"], "coat.jpg coat_back.jpg coat-hat.jpg x-2.jpg", [0, 0, None, None]),
        (["http://h/i?id=1", "http://h/i?id=2"], "http://h/i?id=2 http://h/i?id=1", [1, 0]),
    ],
)
def test_the_photos_that_a_key_stands_for(keys, photos, rows):
    assert keyed(keys, photos)[0] == rows


@settings(max_examples=40)
@given(
    st.permutations(range(1, 7)), st.integers(1, 6), st.sampled_from(["{}.jpg", "{}"]), st.data()
)
def test_a_column_of_numbers_never_beats_the_file_column(numbers, count, form, data):
    columns = {"file": [form.format(n + 9 * (n > count)) for n in range(1, 7)]}
    columns |= dict.fromkeys(["stock", "shelf"], numbers)
    table = {name: columns[name] for name in data.draw(st.permutations(list(columns)))}
    shop = Shop(table, [f"{n}.jpg" for n in range(1, 7)])
    assert (shop.report.key, shop.report.matched) == ("file", count)


@pytest.mark.parametrize(
    "table", ["front,back\nx,coat\ncoat,x\n", "shelf,bin\n1,2\n2,3\n3,9\n", "id,sku\n1,2\n2,1\n"]
)
def test_a_real_doubt_about_the_key_is_a_message(table, saved):
    with pytest.raises(OutfitError, match=r"both .* Choose one"):
        Shop(saved(table), "x.jpg coat.jpg 1.jpg 2.jpg 3.jpg")


@pytest.mark.parametrize(
    "table",
    [
        "file,gender\ny.jpg,men\nz.jpg,men\n",
        "file,stock\ny.jpg,7\n",
        "file\n1.jpg\n",
        "Handle,Title,Image Src\nhat,Hat,https://h/hat.jpg\n",
    ],
)
def test_a_table_that_joins_nothing_is_refused(table, saved):
    with pytest.raises(OutfitError, match="no photo is named"):
        Shop(saved(table), f"{PHOTOS} 7.jpg")


def test_rows_that_share_a_photo_are_variants_and_one_must_meet_all_conditions(saved):
    shop = Shop(
        saved(
            "image,back,size,stock,price\na.jpg,a2.jpg,S,0,70\na.jpg,a2.jpg,M,3,90\n"
            "b.jpg,,M,0,60\nb.jpg,,L,2,60\nc.jpg,,M,1,75\n"
        ),
        "a.jpg a2.jpg b.jpg c.jpg d.jpg",
    )
    assert shop.products() == ["a.jpg", "a.jpg", "b.jpg", "c.jpg", None]
    assert shop.where("size=M and stock>0 and price<80") == "c.jpg"
    assert shop.where("size=M", "stock>0", "price<80") == "c.jpg"
    assert shop.where("size=") == "d.jpg"
    assert shop.column("size") == ["M", "M", "L", "M", None]  # what is in stock comes first
    assert shop.column("size", "price<80")[0] == "S"
    assert shop.catalogue.select().card(0) == (None, "from 70.00")
    facets = shop.catalogue.select(["stock>0"]).facets(["SIZE"], np.arange(5))
    assert facets == {"size": {"M": 2, "L": 1}}
    assert shop.report.lines()[0].endswith("to 3 products with 5 variants.")


def test_any_table_can_name_its_product_column_once(saved):
    table = saved(
        "style,title,color,size,file\nT1,Tee,Red,S,r.jpg\nT1,,Red,M,\nT1,,Blue,S,b.jpg\n"
        "T1,,,,label.jpg\nT2,Top,Red,S,t.jpg\nT2,,Red,M,u.jpg\n"
    )
    shop = Shop(table, "r.jpg b.jpg label.jpg t.jpg u.jpg", product="STYLE")
    shop.give(table)
    assert shop.products() == ["T1:Red", "T1:Blue", "T1:Red", "T2", "T2"]
    assert shop.column("title") == ["Tee", "Tee", "Tee", "Top", "Top"]
    assert shop.where("color=Red and size=M") == "r.jpg label.jpg u.jpg"
    shop.give(table, product="")
    assert shop.products()[3:] == ["t.jpg", "u.jpg"]


SHOPIFY = """\
Handle,Title,Vendor,Tags,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,\
Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src,Image Position,Variant Image
coat,Coat,Acme,"wool, sale",Size,S,,,C-S,0,99.00,120.00,https://h/coat.jpg?v=1,1,
COAT,,,,,M,,,C-M,4,79.00,,https://h/coat-b.jpg?v=1,2,
coat,,,,,,,,,,,,https://h/lining.jpg?v=1,3,
tee,Tee,Bolt,,Colour,Red,size,S,T-RS,0,20.00,,https://h/t2.jpg?v=1,1,https://h/t1.jpg?v=1
tee,,,,,Red,,M,T-RM,0,20.00,,https://h/t1.jpg?v=1,2,
tee,,,,,Blue,,M,T-BM,2,25.00,,https://h/tee-red-back.jpg?v=1,3,https://h/t2.jpg?v=1
hat,Hat,Bolt,,Title,Default Title,,,H,1,9.00,,,,
"""
SHOPIFY_PHOTOS = (
    "coat_2048x2048.jpeg coat-b_grande.jpg lining.jpg t1.jpg t2.jpg tee-red-back.jpg H.jpg"
)
NEWER_NAMES = {
    "Handle": "URL handle",
    "Variant SKU": "SKU",
    "Variant Inventory Qty": "Inventory quantity",
    "Variant Price": "Price",
    "Image Src": "Product image URL",
    "Variant Image": "Variant image URL",
}


@pytest.mark.parametrize("names", [{}, NEWER_NAMES], ids=["older columns", "newer columns"])
def test_shopify(names, saved):
    text = SHOPIFY
    for older, newer in names.items():
        text = text.replace(older, newer)
    shop = Shop(saved(text), SHOPIFY_PHOTOS)
    assert shop.column("Title") == [*["Coat"] * 3, *["Tee"] * 3, "Hat"]
    assert shop.products() == [*["coat"] * 3, "tee:Red", "tee:Blue", "tee:Red", "hat"]
    assert shop.column("in_stock") == [True, True, True, False, True, False, True]
    coat = "coat_2048x2048.jpeg coat-b_grande.jpg lining.jpg"
    assert shop.where("size=M and in_stock=yes and price<80") == f"{coat} t2.jpg"
    assert shop.where("size=M and colour=Red") == "t1.jpg tee-red-back.jpg"
    assert shop.where("Tags=sale") == coat
    assert shop.where("size=M and Variant Compare At Price>0") == ""
    product = shop.catalogue.product("coat")
    assert (product.title, product.price, product.photos) == ("Coat", "from 79.00", [0, 1, 2])
    assert [variant["Size"] for variant in product.variants] == ["S", "M"]
    assert product.fields["Vendor"] == "Acme"
    assert shop.catalogue.product("T-RM").id == shop.catalogue.product("tee:Red").id == "tee:Red"
    assert shop.catalogue.product("tee").photos == [3, 4, 5]
    assert len(read_catalogue(saved(text)).addresses()) == 6


def test_a_shops_photos_may_be_named_in_a_column_of_the_users_own(saved):
    table = saved("id,title,image_link,file\nA,Coat,https://h/9.jpg,coat.jpg\n")
    assert Shop(table, "coat.jpg").column("title") == ["Coat"]


def test_magento(saved):
    shop = Shop(
        saved(
            "sku,store_view_code,product_type,name,price,qty,base_image,additional_images,"
            "additional_attributes,configurable_variations\n"
            'H-S-Red,,simple,H-S-Red,52,0,/h/h-red.jpg,,"size=S,color=Red",\n'
            "H-M-Red,,simple,H-M-Red,52,5,/h/h-red.jpg,,,\n"
            "H-M-Red,de,simple,Pulli,,,,,,\n"
            "H-S-Gray,,simple,H-S-Gray,52,5,/h/h-gray.jpg,,,\n"
            'H,,configurable,Tech&trade;,52,0,/h/h-gray.jpg,/h/h-gray_back.jpg,"material=Wool|Silk",'
            '"sku=H-S-Red,size=S,color=Red|sku=H-M-Red,size=M,color=Red|'
            'sku=H-S-Gray,size=S,color=Gray"\n'
            "BAG,,simple,Bag,30,1,/b/bag.jpg,,,\n"
        ),
        "h/h-red.jpg h/h-gray.jpg h/h-gray_back.jpg b/bag.jpg",
    )
    assert shop.products() == ["H:Red", "H:Gray", "H:Gray", "BAG"]
    assert shop.column("name") == [*["Tech&trade;"] * 3, "Bag"]
    assert shop.catalogue.select().card(0) == ("Tech™", "52.00")
    assert shop.where("size=S and qty>0 and material=Silk") == "h/h-gray.jpg h/h-gray_back.jpg"


def test_woocommerce(saved):
    shop = Shop(
        saved(
            "ID,Type,SKU,Name,In stock?,Stock,Sale price,Regular price,Categories,Images,Parent,"
            "Attribute 1 name,Attribute 1 value(s),Attribute 2 name,Attribute 2 value(s)\n"
            '1,variable,,Tee,1,7,,,Tops,"http://h/r.jpg, http://h/b.jpg",,'
            'Color,"Red, Blue",Size,"S, M"\n'
            "2,variation,t-r,Tee - Red,1,parent,15,20,,http://h/r.jpg,id:1,Color,Red,Size,\n"
            "3,variation,t-b,Tee - Blue,0,0,,20,,http://h/b.jpg,id:1,Color,Blue,Size,S\n"
            '4,grouped,set,Set,1,,,,,"http://h/set.jpg, http://h/cap.jpg",,,,,\n'
            "5,simple,cap,Cap,1,,,9,Hats,http://h/cap.jpg,,,,,\n"
        ),
        "r-300x300.jpg b.jpg cap.jpg",
    )
    assert shop.products() == ["1:Red", "1:Blue", "cap"]
    assert shop.column("Categories") == ["Tops", "Tops", "Hats"]
    assert shop.where("size=M and Stock>0 and price<18") == "r-300x300.jpg"


ITEMS = [
    ["1", "G", "Coat", "19.99 CAD", "out of stock", "Red", "S", "https://h/r/1.jpg", "//h/fit.jpg"],
    ["2", "G", "Coat", "24.00 CAD", "in_stock", "Red", "M", "https://h/r/1.jpg", "//h/fit.jpg"],
    ["3", "G", "Coat", "19.99 CAD", "in stock", "Tan", "M", "https://h/t/1.jpg", "//h/fit.jpg"],
    ["4", "", "Hat", "5 CAD", "in stock", "", "", "https://h/img?id=4", ""],
]
FEED_COLUMNS = (
    "id item_group_id title price availability color size image_link additional_image_link"
)


@pytest.mark.parametrize("name", ["feed.tsv", "feed.xml"])
def test_google_merchant(name, saved):
    names = FEED_COLUMNS.split()
    text = "\n".join(map("\t".join, [[column.replace("_", " ") for column in names], *ITEMS]))
    if name == "feed.xml":
        items = ("".join(map("<g:{0}>{1}</g:{0}>".format, names, item)) for item in ITEMS)
        text = f"<feed xmlns:g='urn:g'><entry>{'</entry><entry>'.join(items)}</entry></feed>"
    addresses = read_catalogue(saved(text, name)).addresses()
    assert addresses == [
        f"https://h/{end}" for end in ("r/1.jpg", "fit.jpg", "t/1.jpg", "img?id=4")
    ]
    shop = Shop(saved(text, name), addresses)
    assert shop.products() == ["G:Red", "G:Red", "G:Tan", "4"]
    assert shop.where("price<20 and in_stock=true and title=Coat") == " ".join(addresses[1:3])
    assert shop.catalogue.select().card(0) == ("Coat", "from 19.99 CAD")


def test_a_plain_feed_names_its_photos_and_not_its_pages(saved):
    table = saved("sku,url,photo,back\nA,https://h/a,https://h/i?a,https://h/a2.jpg\n")
    addresses = read_catalogue(table).addresses()
    assert addresses == ["https://h/i?a", "https://h/a2.jpg"]
    assert Shop(table, addresses).column("sku") == ["A", "A"]


def test_real_exports(data):
    photos = sorted(str(path) for path in (data / "shop/images").rglob("*.jpg"))
    shop = Shop(data / "shop/magento.csv", photos)
    assert shop.report.matched >= 675
    with (data / "shop/magento.csv").open(encoding="utf-8") as file:
        mains = {row["base_image"][5:]: row for row in csv.DictReader(file) if "-" in row["sku"]}
    for photo, product in zip(photos, shop.products(), strict=True):
        if row := mains.get(photo.rpartition("/")[2].replace("_back", "_main")):
            assert product.partition(":")[0] == row["sku"].partition("-")[0]
    assert shop.where("parent_sku=MH01 and color=Gray").count("mh01-gray") == 3
    addresses = read_catalogue(data / "shop/woocommerce.csv").addresses()
    assert all(Shop(data / "shop/woocommerce.csv", addresses).column("Name"))


def test_nothing_tells_of_a_field_that_is_not_named(saved):
    shop = Shop(saved(SHOPIFY), SHOPIFY_PHOTOS)
    open_part = Catalogue(shop, fields=["title", "Size"])
    selection, said = open_part.select(), [open_part.names, open_part.suggested_conditions]
    said += [selection.facets(None, np.arange(len(shop))), selection.fields(3), selection.card(3)]
    said += [selection.product_id(3), open_part.product(selection.product_id(3))]
    for hidden in ("Vendor", "price", "__style__"):
        for text in ("{}=1", "{}<1", "title=Coat and {}=1", "title=Coat, {}=1", "not {} in (1)"):
            answers = []
            for name in (hidden, hidden.upper() + "X"):
                try:
                    answers.append(open_part.select([text.format(name)]).allowed.tolist())
                except OutfitError as refusal:
                    answers.append(sorted(str(refusal).replace(name, "")))
                    said.append(str(refusal).replace(name, ""))
            assert answers[0] == answers[1]
        with pytest.raises(OutfitError, match="no field"):
            selection.groups(hidden)
    assert not [
        word for word in ("Vendor", "Acme", "Bolt", "Red", "'tee", "20.0") if word in str(said)
    ]
    with pytest.raises(OutfitError, match="not in the collection"):
        open_part.product("T-RM")


def test_a_photos_own_fields_combine_with_its_variants(saved):
    shop = Shop(saved(SHOPIFY), SHOPIFY_PHOTOS)
    sleeves = {"sleeves": (pa.array(["long"]), np.array([-1, 0, -1, -1, -1, -1, -1]))}
    shop.catalogue = Catalogue(shop, sleeves)
    assert shop.where("size=S and sleeves=long or title=Hat") == "coat-b_grande.jpg H.jpg"
