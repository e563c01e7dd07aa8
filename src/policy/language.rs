//! Tells which language a tag such as `de-AT`, `de_DE.UTF-8` or `deu` stands for.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The languages of ISO 639-1, each with its ISO 639-2 codes and any former code that systems still write.
const WITH_TWO_LETTERS: &str = "\
    aa/aar ab/abk ae/ave af/afr ak/aka am/amh an/arg ar/ara as/asm av/ava ay/aym az/aze ba/bak be/bel bg/bul bh/bih \
    bi/bis bm/bam bn/ben bo/bod/tib br/bre bs/bos ca/cat ce/che ch/cha co/cos cr/cre cs/ces/cze cu/chu cv/chv \
    cy/cym/wel da/dan de/deu/ger dv/div dz/dzo ee/ewe el/ell/gre en/eng eo/epo es/spa et/est eu/eus/baq fa/fas/per \
    ff/ful fi/fin fj/fij fo/fao fr/fra/fre fy/fry ga/gle gd/gla gl/glg gn/grn gu/guj gv/glv ha/hau he/heb/iw hi/hin \
    ho/hmo hr/hrv ht/hat hu/hun hy/hye/arm hz/her ia/ina id/ind/in ie/ile ig/ibo ii/iii ik/ipk io/ido is/isl/ice \
    it/ita iu/iku ja/jpn jv/jav ka/kat/geo kg/kon ki/kik kj/kua kk/kaz kl/kal km/khm kn/kan ko/kor kr/kau ks/kas \
    ku/kur kv/kom kw/cor ky/kir la/lat lb/ltz lg/lug li/lim ln/lin lo/lao lt/lit lu/lub lv/lav mg/mlg mh/mah \
    mi/mri/mao mk/mkd/mac ml/mal mn/mon mr/mar ms/msa/may mt/mlt my/mya/bur na/nau nb/nob nd/nde ne/nep ng/ndo \
    nl/nld/dut nn/nno no/nor nr/nbl nv/nav ny/nya oc/oci oj/oji om/orm or/ori os/oss pa/pan pi/pli pl/pol ps/pus \
    pt/por qu/que rm/roh rn/run ro/ron/rum ru/rus rw/kin sa/san sc/srd sd/snd se/sme sg/sag si/sin sk/slk/slo sl/slv \
    sm/smo sn/sna so/som sq/sqi/alb sr/srp ss/ssw st/sot su/sun sv/swe sw/swa ta/tam te/tel tg/tgk th/tha ti/tir \
    tk/tuk tl/tgl tn/tsn to/ton tr/tur ts/tso tt/tat tw/twi ty/tah ug/uig uk/ukr ur/urd uz/uzb ve/ven vi/vie vo/vol \
    wa/wln wo/wol xh/xho yi/yid/ji yo/yor za/zha zh/zho/chi zu/zul";

/// The other living languages of ISO 639-2, and widely written ones of ISO 639-3. With all of the latter, nearly
/// every second word of three letters would be a code, and so could lift a ban.
const WITH_THREE_LETTERS: &str = "\
    ace ach ada ady ain ale alt anp arn arp arw ast awa bal ban bas bej bem bgc bho bik bin bla bra brx bua bug byn \
    cad car ceb chk chm chn cho chp chr chy ckb cnr crh csb dak dar del den dgr din doi dsb dua dyu efi eka ewo fan \
    fat fil fon frr frs fur gaa gay gba gil gon gor grb gsw gwi hai hak haw hil hmn hne hsb hup iba ilo inh jpr jrb \
    kaa kab kac kam kbd kha kmb kmr kok kos kpe krc krl kru kum kut lad lah lam lez lij lmo lol loz lua lun luo lus \
    mad mag mai mak man mas mdf mdr men mic min mnc mni moh mos mus mwl mwr myv nap nds new nia niu nog nqo nso nym \
    nyn nyo nzi osa pag pam pap pau pcm pon prs quc raj rap rar rom rup sad sah sas sat scn sco sel shn sid sma smj \
    smn sms snk srn srr suk sus syr szl tem ter tet tig tiv tkl tli tmh tog tpi tsi tum tvl tyv udm umb vai vec vot \
    wal war was wuu xal yao yap yua yue zap zen zgh zun zza";

/// The shortest code of the tag's language. `xx`, `und`, `*` and `German` have none.
pub(crate) fn base_code(tag: &str) -> Option<&'static str> {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let mut bases = HashMap::new();
        for language in WITH_TWO_LETTERS.split(' ') {
            for code in language.split('/') {
                bases.insert(code, &language[..2]);
            }
        }
        for code in WITH_THREE_LETTERS.split(' ') {
            bases.insert(code, code);
        }
        bases
    });
    let code = first_subtag(tag)?.to_ascii_lowercase();
    BASES.get(code.as_str()).copied()
}

/// The two or three letters with which a tag begins, whether or not a language has them.
pub(super) fn first_subtag(tag: &str) -> Option<&str> {
    let first = tag.trim().split(['-', '_', ';', ',', '.', '@']).next()?;
    let fits =
        (2..=3).contains(&first.len()) && first.bytes().all(|byte| byte.is_ascii_alphabetic());
    fits.then_some(first)
}

/// Whether the tags name the same language. `None` if that cannot be told, since one is no known code.
pub(super) fn same_language(a: &str, b: &str) -> Option<bool> {
    if let (Some(a), Some(b)) = (base_code(a), base_code(b)) {
        return Some(a == b);
    }
    // A language that the tables lack is still the same as itself.
    let is_same = first_subtag(a)?.eq_ignore_ascii_case(first_subtag(b)?);
    is_same.then_some(true)
}
