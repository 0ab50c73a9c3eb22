{-# LANGUAGE CPP, MagicHash, UnboxedTuples #-}
-- Every integer primop on edge values, with variable and with constant operands. One digest is printed for each.
module Main (main) where

import Data.Bits
import Data.List (foldl')
import GHC.Exts

edges :: [Int]
edges = [0, 1, -1, 2, 3, 7, -7, 10, 0x123456789abcdef] ++ [bit n + d | n <- [7, 8, 15, 16, 31, 32, 63], d <- [-1, 0, 1]]
{-# NOINLINE edges #-}

digest :: String -> [Int] -> IO ()
digest name values = putStrLn (name ++ " " ++ show (foldl' (\sofar x -> rotateL sofar 5 * 1000003 + x) 1 values))
{-# NOINLINE digest #-}

unary :: String -> (Int -> Int) -> IO ()
unary name f = digest name (map f edges)
{-# NOINLINE unary #-}

binary :: (Int -> Int -> Bool) -> String -> (Int -> Int -> [Int]) -> IO ()
binary defined name f = digest name (concat [f a b | a <- edges, b <- edges, defined a b])
{-# NOINLINE binary #-}

always, divisible, shiftable :: Int -> Int -> Bool
always _ _ = True
divisible _ b = b .&. 255 `notElem` [0, 255]
shiftable _ b = b >= 0 && b < 64

-- GHC's C helpers for the narrow pdep and pext do not cut the mask to its width.
within :: Int -> Int -> Int -> Bool
within width _ mask = mask >= 0 && mask < bit width

#define INT(x) (x)
#define WORD(x) (int2Word# x)
#define I8(x) (narrowInt8# x)
#define I16(x) (narrowInt16# x)
#define W8(x) (narrowWord8# (int2Word# x))
#define W16(x) (narrowWord16# (int2Word# x))
#define OUT_INT(x) I# (x)
#define OUT_WORD(x) I# (word2Int# (x))
#define OUT_I8(x) I# (extendInt8# (x))
#define OUT_I16(x) I# (extendInt16# (x))
#define OUT_W8(x) OUT_WORD(extendWord8# (x))
#define OUT_W16(x) OUT_WORD(extendWord16# (x))

#define ONE(op,arg,out) unary "op" (\(I# a) -> out(op arg(a)))
#define TWO(when,op,arg,out) binary (when) "op" (\(I# a) (I# b) -> [out(op arg(a) arg(b))])
#define PAIR(when,op,arg,first,second) binary (when) "op" (\(I# a) (I# b) -> case op arg(a) arg(b) of (# x, y #) -> [first(x), second(y)])
#define TEST(op,arg) binary always "op" (\(I# a) (I# b) -> [I# (op arg(a) arg(b)), if isTrue# (op arg(a) arg(b)) then I# a else 5])
#define SHIFT(op,arg,out) binary shiftable "op" (\(I# a) (I# b) -> [out(op arg(a) b), out(op arg(a) 13#)])

main :: IO ()
main = do
  TWO(always,(+#),INT,OUT_INT); TWO(always,(-#),INT,OUT_INT); TWO(always,(*#),INT,OUT_INT)
  TWO(divisible,quotInt#,INT,OUT_INT); TWO(divisible,remInt#,INT,OUT_INT); ONE(negateInt#,INT,OUT_INT)
  TWO(always,andI#,INT,OUT_INT); TWO(always,orI#,INT,OUT_INT); TWO(always,xorI#,INT,OUT_INT); ONE(notI#,INT,OUT_INT)
  TEST((<#),INT); TEST((<=#),INT); TEST((>#),INT); TEST((>=#),INT); TEST((==#),INT); TEST((/=#),INT)
  TEST(ltWord#,WORD); TEST(leWord#,WORD); TEST(gtWord#,WORD); TEST(geWord#,WORD)
  TWO(divisible,quotWord#,WORD,OUT_WORD); TWO(divisible,remWord#,WORD,OUT_WORD)
  SHIFT(uncheckedIShiftL#,INT,OUT_INT); SHIFT(uncheckedIShiftRA#,INT,OUT_INT); SHIFT(uncheckedShiftRL#,WORD,OUT_WORD)
  PAIR(divisible,quotRemInt#,INT,OUT_INT,OUT_INT); PAIR(divisible,quotRemWord#,WORD,OUT_WORD,OUT_WORD)
  PAIR(always,addIntC#,INT,OUT_INT,OUT_INT); PAIR(always,subIntC#,INT,OUT_INT,OUT_INT)
  PAIR(always,addWordC#,WORD,OUT_WORD,OUT_INT); PAIR(always,subWordC#,WORD,OUT_WORD,OUT_INT)
  PAIR(always,plusWord2#,WORD,OUT_WORD,OUT_WORD); PAIR(always,timesWord2#,WORD,OUT_WORD,OUT_WORD)
  binary always "timesInt2#" $ \(I# a) (I# b) -> case timesInt2# a b of (# c, h, l #) -> [I# c, I# h, I# l]
  binary always "mulIntMayOflo#" $ \(I# a) (I# b) -> [I# (mulIntMayOflo# a b /=# 0#)]
  binary (\a b -> a >= 0 && a < b) "quotRemWord2#" $ \(I# a) (I# b) ->
    case quotRemWord2# WORD(a) (not# WORD(b)) WORD(b) of (# q, r #) -> [OUT_WORD(q), OUT_WORD(r)]
  digest "by constants" $ concat [[a `quot` 7, a `rem` 10, a `div` 8, a `mod` (-3), a `quot` 16, a * 9, a * 24] | a <- edges]
  digest "unsigned by constants" [fromIntegral (f (fromIntegral a :: Word)) | a <- edges, f <- [(`quot` 7), (`rem` 1000)]]

  ONE(narrow8Int#,INT,OUT_INT); ONE(narrow16Int#,INT,OUT_INT); ONE(narrow32Int#,INT,OUT_INT)
  ONE(narrow8Word#,WORD,OUT_WORD); ONE(narrow16Word#,WORD,OUT_WORD); ONE(narrow32Word#,WORD,OUT_WORD)
  TWO(always,plusInt8#,I8,OUT_I8); TWO(always,subInt8#,I8,OUT_I8); TWO(always,timesInt8#,I8,OUT_I8)
  TWO(divisible,quotInt8#,I8,OUT_I8); TWO(divisible,remInt8#,I8,OUT_I8); ONE(negateInt8#,I8,OUT_I8)
  TWO(always,plusInt16#,I16,OUT_I16); TWO(always,timesInt16#,I16,OUT_I16); ONE(negateInt16#,I16,OUT_I16)
  TWO(always,plusWord8#,W8,OUT_W8); TWO(divisible,quotWord8#,W8,OUT_W8); ONE(notWord8#,W8,OUT_W8)
  TWO(always,subWord16#,W16,OUT_W16); TWO(divisible,remWord16#,W16,OUT_W16); ONE(notWord16#,W16,OUT_W16)
  PAIR(divisible,quotRemInt8#,I8,OUT_I8,OUT_I8); PAIR(divisible,quotRemInt16#,I16,OUT_I16,OUT_I16)
  PAIR(divisible,quotRemWord8#,W8,OUT_W8,OUT_W8); PAIR(divisible,quotRemWord16#,W16,OUT_W16,OUT_W16)
  TEST(ltInt8#,I8); TEST(geInt16#,I16); TEST(gtWord8#,W8); TEST(leWord16#,W16); TEST(eqInt8#,I8); TEST(neWord16#,W16)

  ONE(popCnt8#,WORD,OUT_WORD); ONE(popCnt16#,WORD,OUT_WORD); ONE(popCnt32#,WORD,OUT_WORD); ONE(popCnt#,WORD,OUT_WORD)
  ONE(clz8#,WORD,OUT_WORD); ONE(clz16#,WORD,OUT_WORD); ONE(clz32#,WORD,OUT_WORD); ONE(clz#,WORD,OUT_WORD)
  ONE(ctz8#,WORD,OUT_WORD); ONE(ctz16#,WORD,OUT_WORD); ONE(ctz32#,WORD,OUT_WORD); ONE(ctz#,WORD,OUT_WORD)
  -- The bits above the width of these are undefined.
  ONE(byteSwap16#,WORD,0xffff .&. OUT_WORD); ONE(byteSwap32#,WORD,0xffffffff .&. OUT_WORD); ONE(byteSwap#,WORD,OUT_WORD)
  ONE(bitReverse8#,WORD,0xff .&. OUT_WORD); ONE(bitReverse16#,WORD,0xffff .&. OUT_WORD)
  ONE(bitReverse32#,WORD,0xffffffff .&. OUT_WORD); ONE(bitReverse#,WORD,OUT_WORD)
  TWO(within 8,pdep8#,WORD,OUT_WORD); TWO(within 16,pdep16#,WORD,OUT_WORD); TWO(within 32,pdep32#,WORD,OUT_WORD)
  TWO(always,pdep#,WORD,OUT_WORD); TWO(always,pext#,WORD,OUT_WORD)
  TWO(within 8,pext8#,WORD,OUT_WORD); TWO(within 16,pext16#,WORD,OUT_WORD); TWO(within 32,pext32#,WORD,OUT_WORD)
  print (product [1 .. 30 :: Integer] `divMod` (2 ^ (70 :: Int) + 1), gcd (2 ^ (80 :: Int)) (6 ^ (30 :: Int) :: Integer))
