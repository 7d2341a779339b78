"""What recognisers that learnt from subtitles write where nobody speaks."""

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
