"""When Whisper can be believed: in which languages at each size, and which phrases it makes up."""

from tts_datacheck.core.messages import Message

WELL_HEARD = ("de", "en", "es", "fr", "ja", "ko", "pt", "zh")  # the default model was measured in these
LEAST_ODDS = 0.6  # under this, a detected language is a guess; in doubt, Whisper tends to say English
# The width of its layers tells a model's size, whatever its name or folder.
SIZES = {384: "tiny", 512: "base", 768: "small", 1024: "medium", 1280: "large-v2"}
# The checks were measured to hold for whisper-base up to Chinese (34.1), and to fail in Thai (38.2).
_MOST_ERRORS = 35
# Percent of words wrong on FLEURS, in the order of SIZES, from Radford et al. 2022, "Robust Speech Recognition via
# Large-Scale Weak Supervision". Chinese, Japanese and Thai count characters. No size is reliable in any other language.
_ERRORS = {
    "ar": (63.4, 48.8, 30.6, 20.4, 16.0),
    "az": (93.1, 76.4, 49.1, 33.1, 23.4),
    "bg": (81.0, 65.1, 37.3, 21.4, 14.6),
    "bs": (82.1, 66.7, 39.4, 23.9, 15.7),
    "ca": (42.8, 29.0, 16.2, 9.6, 7.3),
    "cs": (82.8, 66.0, 37.6, 21.3, 13.3),
    "cy": (101.3, 85.3, 59.3, 40.8, 33.0),
    "da": (82.0, 57.6, 32.8, 19.5, 13.8),
    "de": (27.8, 17.9, 10.2, 6.5, 4.5),
    "el": (67.4, 53.5, 30.8, 19.0, 12.5),
    "en": (12.4, 8.9, 6.1, 4.4, 4.2),
    "es": (15.9, 9.9, 5.6, 3.6, 3.0),
    "et": (94.8, 77.9, 51.3, 29.8, 21.9),
    "fa": (101.8, 86.1, 55.8, 41.0, 32.9),
    "fi": (59.5, 43.1, 24.0, 13.9, 9.7),
    "fr": (41.4, 28.5, 15.0, 8.7, 8.3),
    "gl": (54.8, 47.4, 30.2, 21.2, 15.4),
    "he": (71.6, 61.7, 44.4, 33.1, 27.1),
    "hi": (102.3, 101.1, 38.4, 26.8, 21.5),
    "hr": (79.0, 59.1, 33.4, 19.3, 13.4),
    "hu": (83.8, 65.0, 38.9, 24.3, 17.0),
    "id": (51.7, 33.1, 16.3, 10.2, 7.1),
    "it": (29.8, 17.9, 9.8, 5.2, 4.0),
    "ja": (37.0, 22.8, 12.0, 7.1, 5.3),
    "ko": (36.1, 27.8, 19.6, 16.4, 14.3),
    "lt": (98.5, 87.3, 65.6, 41.1, 28.1),
    "lv": (91.6, 79.8, 53.2, 32.0, 23.1),
    "mk": (73.3, 59.9, 36.9, 22.0, 16.5),
    "ms": (51.2, 35.1, 18.9, 12.2, 8.7),
    "nl": (49.0, 33.0, 16.4, 9.9, 6.7),
    "no": (62.0, 44.0, 24.2, 12.9, 9.5),
    "pl": (45.6, 30.8, 14.7, 8.0, 5.4),
    "pt": (20.1, 13.0, 7.3, 5.0, 4.3),
    "ro": (74.7, 56.0, 29.8, 20.0, 14.4),
    "ru": (31.1, 20.5, 11.4, 7.2, 5.6),
    "sk": (77.2, 60.6, 33.3, 17.3, 11.7),
    "sl": (87.2, 74.6, 49.3, 31.9, 23.1),
    "sr": (83.7, 64.3, 42.2, 44.9, 33.9),
    "sv": (52.7, 37.4, 20.8, 11.2, 8.5),
    "ta": (99.9, 58.7, 35.2, 23.1, 17.5),
    "th": (58.8, 38.2, 21.9, 15.4, 11.5),
    "tl": (65.6, 45.8, 27.7, 19.1, 13.8),
    "tr": (42.5, 27.5, 15.9, 10.4, 8.4),
    "uk": (51.2, 37.7, 19.3, 11.6, 8.6),
    "ur": (65.2, 52.0, 37.3, 28.2, 22.6),
    "vi": (60.0, 40.5, 21.2, 12.7, 10.3),
    "zh": (40.5, 34.1, 20.8, 12.1, 14.7),
}
# What recognisers that learnt from subtitles write where nobody speaks.
_PHRASES = (
    r"thanks?( you)?( so much| very much| all)? for (watching|listening)",
    r"(please|like and|don.t forget to( like and)?) subscribe",
    r"subscribe to (my|our|the) channel",
    r"see you (in the )?next (time|video)",
    r"(subtitle[sd]|caption(s|ed|ing)|transcri(bed|pt|ption)|translat(ed|ion))( provided)? by",
    r"amara\.org",
    r"[谢謝感][谢謝](大家|您的|你的)?(观看|觀看|收看)",
    r"不吝[点點][赞贊讚]|[点點][赞贊讚].{0,3}(订阅|訂閱)|明[镜鏡][与與][点點]{2}|[优優][优優][独獨]播",
    r"字幕(由|组|組|志愿者|志願者|提供|制作|製作| ?by)",
    r"ご(視聴|清聴|覧いただき)、?(誠に)?ありがとう|チャンネル登録",
    r"시청해 ?주셔서 ?(감사|고맙)|구독(과|,)? ?좋아요|MBC ?뉴스|자막 ?(제공|제작|by)",
    r"untertitel(ung)? (im auftrag|des|der|von)|f[üu]rs zuschauen",
    r"sous-titr(es|age) (r[ée]alis|par|fait|soci[ée]t[ée]|st.)|merci d.avoir regard[ée]",
    r"subt[íi]tulos (realizados|por)|gracias por ver|legendas? (pela|por)|obrigad[oa] por assistir",
    r"sottotitoli (creati|a cura)",
    r"продолжение следует|субтитры (сделал|создавал|подготовил)|редактор субтитров|спасибо за просмотр",
)
INVENTED = f"(?i){'|'.join(_PHRASES)}"  # for both `re` and Polars


def reliable_sizes(language: str) -> list[str]:
    """The smallest first."""
    rates = zip(SIZES.values(), _ERRORS.get(language, ()), strict=False)
    return [size for size, rate in rates if rate <= _MOST_ERRORS]


def advice(language: str) -> str:
    if sizes := reliable_sizes(language):
        return Message("That needs --model {size} or a larger one", size=sizes[0])
    return Message("No size of Whisper is known to be reliable in it")
